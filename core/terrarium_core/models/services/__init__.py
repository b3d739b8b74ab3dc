"""Adapters for model services, each on its vendor's SDK, which loads on the first call."""
