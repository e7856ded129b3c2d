"""What is done with a model: scoring, cross-validation, inspection and reports."""
