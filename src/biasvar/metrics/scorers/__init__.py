"""Metrics that are reported beside the loss: built-in ones, scorers and users' functions."""
