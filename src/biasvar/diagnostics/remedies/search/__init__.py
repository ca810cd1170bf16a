"""The search for the best recipe, and the out-of-sample estimate of its error."""
