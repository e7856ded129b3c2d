"""Holding a model that claims a known estimator to the numbers of the peers and of R."""
