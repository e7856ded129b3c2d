"""Estimators and tests that need no model."""
