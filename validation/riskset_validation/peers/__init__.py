"""lifelines, scikit-survival and statsmodels, called with their stopping rules tightened."""
