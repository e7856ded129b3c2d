"""A validation report in the terminal, and as a page."""
