# Copy a theme to ~/.config/terrarium-tui/themes/ and edit it to make your own.
dark: true
glyphs: braille # or blocks, for fonts that lack braille
colors:
  background: "#121212"
  surface: "#262626" # bars and dialogs
  text: "#dadada"
  muted: "#8a8a8a"
  border: "#444444"
  selection: "#3a3a3a"
  accent: "#87d7af"
  good: "#87d787"
  warn: "#ffd75f"
  bad: "#ff8787"
agents: [
  "#00d7ff", "#ffaf5f", "#ff87d7", "#afd700", "#afafff", "#00af87",
  "#ffff87", "#d75f87", "#5f87d7", "#af8700", "#afffff", "#00ffaf",
]
