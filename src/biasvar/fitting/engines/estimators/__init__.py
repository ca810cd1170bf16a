"""Copying, seeding and fitting one scikit-learn-style estimator, and validating its output."""
