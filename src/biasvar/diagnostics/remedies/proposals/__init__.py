"""The changes that are worth evaluating for a model and a table."""
