"""The findings that need `time`: the error by period, and the naive forecasts."""
