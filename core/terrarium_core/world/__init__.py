"""What a world is made of: tables, tools, a score and a picture."""
