"""A page for each operator, and their index."""
