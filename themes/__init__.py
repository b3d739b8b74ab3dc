"""Bundled colour themes."""
