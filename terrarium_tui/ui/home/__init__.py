"""The first screen: configs to start, and runs to open."""
