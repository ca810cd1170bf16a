"""Confidence intervals, paired comparisons, model selection and tests for drift."""
