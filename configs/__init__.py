"""Bundled experiments, tasks and fixtures."""
