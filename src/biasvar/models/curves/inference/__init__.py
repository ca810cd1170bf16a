"""Statistical inference for a fitted curve: covariance, intervals and lack of fit."""
