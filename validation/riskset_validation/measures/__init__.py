"""Further metrics for the benchmark."""
