"""Figures of a diagnosis: its remedies, error analysis and out-of-fold predictions."""
