"""The estimator that a result returns: one candidate, fitted to all rows."""
