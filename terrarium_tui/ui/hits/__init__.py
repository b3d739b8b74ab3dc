"""Lists of places in many runs: what a search found, and what a scan said."""
