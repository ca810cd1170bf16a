"""When a learning curve is too steep for the model's error to estimate the noise."""

# The largest fall in log error, from a quarter of the rows to all, at which the noise still has a
# lower bound. It applies to a table and to its segments. benchmarks/calibration sets this
# attribute, so read it through the module.
MAX_BOUNDED_IMPROVEMENT = 0.336
