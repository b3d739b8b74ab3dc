"""Sweeps: a grid of runs, where they are played, and what they add up to."""
