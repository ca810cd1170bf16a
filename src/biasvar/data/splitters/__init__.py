"""Splitters, which choose the training rows and the test rows of each fit."""
