"""The transformers that convert a raw table, or its target, to what a model accepts."""
