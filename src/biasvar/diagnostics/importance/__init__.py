"""The rise in error without each feature, and the features that can be dropped."""
