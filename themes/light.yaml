dark: false
colors:
  background: "#ffffff"
  surface: "#e4e4e4"
  text: "#1c1c1c"
  muted: "#626262"
  border: "#b2b2b2"
  selection: "#dadada"
  accent: "#005f5f"
  good: "#005f00"
  warn: "#875f00"
  bad: "#af0000"
agents: [
  "#005fd7", "#d75f00", "#8700af", "#008787", "#d7005f", "#5f8700",
  "#00005f", "#875f00", "#d75fd7", "#5f0000", "#875f87", "#005f00",
]
