"""Changes to the best candidate that a diagnosis evaluates, and their gains."""
