"""Checks that any model can be put to: its own promises, and known truths."""
