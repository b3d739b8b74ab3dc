"""What is asked of a run once it has ended."""
