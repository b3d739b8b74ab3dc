"""The run file: typed events, how they are stored, and the views built from them."""
