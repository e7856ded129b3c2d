"""Timing riskset beside its peers."""
