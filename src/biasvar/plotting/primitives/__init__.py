"""Axes, marks and styles that all figures share."""
