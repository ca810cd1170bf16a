"""Evaluating candidates on a table or a known problem: cross-validation and decomposition."""
