"""Losses, which can be decomposed; other metrics; and their confidence intervals."""
