"""The command line. Each module imports the engine only when its command runs."""
