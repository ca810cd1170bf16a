"""Utilities for every package: errors, limits, options, seeds and records."""
