"""Checks for authors: that a world keeps the engine's rules, and that a task can be graded."""
