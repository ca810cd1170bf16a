"""Checks of a table for leakage and for dependent rows."""
