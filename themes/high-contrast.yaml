dark: true
glyphs: blocks
colors:
  background: "#000000"
  surface: "#000000"
  text: "#ffffff"
  muted: "#d0d0d0"
  border: "#ffffff"
  selection: reverse
  accent: "#ffff00"
  good: "#00ff00"
  warn: "#ffaf00"
  bad: "#ff5f5f"
agents: ["#00ffff", "#ffaf00", "#ff87ff", "#87ff00", "#87afff", "#ffffaf"]
