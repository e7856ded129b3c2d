"""Weibull regression as a riskset plugin."""
