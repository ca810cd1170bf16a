"""Conformal prediction intervals around the model that a result returns."""
