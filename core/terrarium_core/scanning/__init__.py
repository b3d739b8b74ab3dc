"""Asking the same questions of many stored runs."""
