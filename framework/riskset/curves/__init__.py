"""Curves over time, the evaluators behind them, and their plots."""
