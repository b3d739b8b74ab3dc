"""The engine of terrarium-tui. It knows no particular world and no terminal."""
