"""The check that a world keeps the engine's rules."""
