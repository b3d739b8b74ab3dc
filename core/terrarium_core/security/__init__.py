"""Simulated attacks and defences inside a run, and tracing what they did."""
