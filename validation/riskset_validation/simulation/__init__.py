"""Simulated studies for the checks of truth: the true curves, how they are observed, and how a fit is compared."""
