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
agents: [
  "#00ffff", "#ffaf5f", "#ff00ff", "#00ff00", "#5f87ff", "#ffd7ff",
  "#ff5f5f", "#ffff5f", "#00af00", "#af8700", "#5fafaf", "#d787d7",
]
