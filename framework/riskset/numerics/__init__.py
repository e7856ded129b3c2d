"""Arrays, sums, solvers and threads, with nothing in them that is particular to survival data."""
