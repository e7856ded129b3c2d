"""Plots. Each takes a matplotlib axes, or makes one, and returns it."""
