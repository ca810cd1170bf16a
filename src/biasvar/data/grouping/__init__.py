"""Detect dependent rows, which must stay on one side of every split."""
