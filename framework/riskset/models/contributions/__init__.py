"""Each predictor's share of each row's risk score: exact where the model has a formula for it, and else sampled."""
