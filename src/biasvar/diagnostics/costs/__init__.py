"""Decisions by misclassification costs: the rule, the ranking of remedies, and their summary."""
