"""Engines that share work between the candidates of an estimator grid, and equal refitting."""
