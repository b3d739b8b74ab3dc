"""Forks: new runs that share a run's history, and what an edit to it causes."""
