"""Whether a new agent may be released: its runs against the old one's, and against set bars."""
