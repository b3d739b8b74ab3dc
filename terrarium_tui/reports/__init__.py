"""Runs and sweeps in forms to share: one HTML file, CSV or JSON Lines."""
