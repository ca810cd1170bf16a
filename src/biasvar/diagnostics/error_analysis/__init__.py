"""Where a model's error lies: segments, missed patterns and outlier rows.

`analysis.analyze_errors` takes features and a `PredictionSet`. No module here fits the model, or
imports `fitting` or `evaluation`.
"""
