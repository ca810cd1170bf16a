"""Rescaling `sample_weight` for the built-in models, whose penalties assume a mean weight of 1."""

from dataclasses import replace

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.models.builtin import BuiltinGrid
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.markers import BuiltinComponent

# Rescaling changes the last bits of a weight, and those bits break ties between a tree's splits.
MANTISSA_BITS = 32


def normalize_weights[S: Sample](sample: S) -> S:
    """Return `sample` with weights of mean 1, or with None if all weights are equal."""
    if sample.weights is None:
        return sample
    mantissas, exponents = np.frexp(sample.weights / sample.weights.max())
    weights = np.ldexp(np.rint(np.ldexp(mantissas, MANTISSA_BITS)), exponents - MANTISSA_BITS)
    return replace(sample, weights=weights / weights.mean() if np.ptp(weights) else None)


def prepare_weights[S: Sample](grid: CandidateGrid, sample: S) -> S:
    """Return the sample that `grid` is fitted to. A user's estimator gets it unchanged."""
    if sample.weights is None or is_user_estimator(grid):
        return sample
    return normalize_weights(sample)


def is_user_estimator(grid: CandidateGrid) -> bool:
    """Return whether `grid` holds a user's estimator, and not a built-in model or a curve."""
    if isinstance(grid, BuiltinGrid) or not isinstance(grid, EstimatorGrid):
        return False
    # A remedy for a built-in model is an ordinary `EstimatorGrid`.
    return not any(isinstance(component, BuiltinComponent) for component in grid.components)
