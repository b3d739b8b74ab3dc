# The terminal's own colours and background. It also sends the fewest bytes.
dark: true
glyphs: blocks
colors:
  background: ansi_default
  surface: ansi_default
  text: ansi_default
  muted: ansi_bright_black
  border: ansi_bright_black
  selection: reverse
  accent: ansi_cyan
  good: ansi_green
  warn: ansi_yellow
  bad: ansi_red
agents: [ansi_bright_blue, ansi_yellow, ansi_magenta, ansi_cyan, ansi_green, ansi_bright_red]
