"""The look of plots, tables, pages and the terminal."""
