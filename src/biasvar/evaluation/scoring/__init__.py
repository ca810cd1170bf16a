"""Metrics other than the loss, measured on out-of-fold predictions."""
