"""Regression by the full likelihood, in which the time to the event has a distribution of a known family."""
