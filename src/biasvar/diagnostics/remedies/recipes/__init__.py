"""Changes to the user's model, as both an estimator and the code that builds it."""
