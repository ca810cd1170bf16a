"""Infer the role of each column of a table, and detect suspicious values in it."""
