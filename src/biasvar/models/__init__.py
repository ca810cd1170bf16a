"""Candidate grids, the inspection of users' estimators, and the built-in models."""
