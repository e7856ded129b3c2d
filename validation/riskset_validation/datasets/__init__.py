"""The real and simulated data that the harness and the benchmark share."""
