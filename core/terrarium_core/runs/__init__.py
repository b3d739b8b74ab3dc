"""Runs as things on disk: starting, owning, listing, resuming and verifying them."""
