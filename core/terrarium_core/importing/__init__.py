"""Other tools' transcripts as runs, and runs as chat transcripts."""
