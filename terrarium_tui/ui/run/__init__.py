"""The run screen: one cursor, and the panes that it drives."""
