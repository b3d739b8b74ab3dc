"""The terminal lab, the command line, reports and servers. Notebooks use ``terrarium_tui.api``."""
