"""The launch form: any setting of a config, checked as it is typed, and what it would cost."""
