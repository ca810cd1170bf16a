"""Explaining the change in a model's error from an old table to a new one. See `workflow`."""
