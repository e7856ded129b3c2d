"""The partial likelihood and what follows from it: baselines, residuals and coefficient tables."""
