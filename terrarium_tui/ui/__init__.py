"""The terminal lab, on Textual."""
