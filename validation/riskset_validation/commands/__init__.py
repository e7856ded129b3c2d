"""The commands that the harness adds to `riskset`."""
