"""The standard deviation of a reading as a function of several features."""

from dataclasses import dataclass

import numpy as np

from biasvar.utils.arrays import Floats

MAX_ROW_COUNT = 2000
MAX_SEGMENT_COUNT = 12
ROWS_PER_SEGMENT = 4
PENALTIES = np.geomspace(1e-4, 1e5, 19)


@dataclass(frozen=True, eq=False)
class VarianceFunction:
    """The log variance is a sum of piecewise-linear functions, constant beyond their knots."""

    # Both have one array for each predictor.
    knots: tuple[Floats, ...]
    log_variances: tuple[Floats, ...]
    scale: float

    @classmethod
    def from_variances(cls, predictors: Floats, variances: Floats) -> VarianceFunction:
        """Fit to `variances`, which are known variances or squared residuals.

        `predictors` has shape (n_rows, n_predictors). Variation that they do not explain is pooled.
        """
        step = len(variances) // MAX_ROW_COUNT + 1
        predictors, variances = predictors[::step], variances[::step]
        knots, design = _build_design(predictors)
        # A residual that is 0 by chance must not dominate on the log scale.
        target = np.log(np.maximum(variances, np.quantile(variances, 0.02)).clip(1e-300))
        coef, loo_residuals = _fit_ridge(design, target)
        steps = np.split(coef, np.cumsum([len(k) - 1 for k in knots])[:-1])
        log_variances = tuple(np.append(0, increments.cumsum()) for increments in steps)
        # Match the mean of the variances, and not of their logarithms.
        offset = target.mean() - np.mean(design @ coef)
        scale = np.exp(offset / 2) * np.sqrt(np.mean(np.exp(loo_residuals)))
        return cls(knots, log_variances, float(scale))

    def predict_sd(self, predictors: Floats) -> Floats:
        summands = map(np.interp, predictors.T, self.knots, self.log_variances, strict=True)
        return np.asarray(self.scale * np.exp(sum(summands) / 2))


def _build_design(predictors: Floats) -> tuple[tuple[Floats, ...], Floats]:
    """Return each predictor's knots, and a design matrix with a ramp between each pair."""
    segment_count = int(np.clip(len(predictors) // ROWS_PER_SEGMENT, 2, MAX_SEGMENT_COUNT))
    quantiles = np.linspace(0, 1, segment_count + 1)
    knots = tuple(np.unique(np.quantile(x, quantiles, method="nearest")) for x in predictors.T)
    ramps = [
        ((x[:, None] - k[:-1]) / np.diff(k)).clip(0, 1)
        for x, k in zip(predictors.T, knots, strict=True)
    ]
    return knots, np.hstack(ramps)


def _fit_ridge(design: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and leave-one-out residuals for the best of `PENALTIES`."""
    left, singular_values, right = np.linalg.svd(design - design.mean(axis=0), False)
    centered = target - target.mean()
    effects = left.T @ centered
    shrinkage = singular_values**2 / (singular_values**2 + PENALTIES[:, None])
    leverages = shrinkage @ left.T**2 + 1 / len(target)
    loo_residuals = (centered - (shrinkage * effects) @ left.T) / (1 - leverages)
    best = np.argmin(np.mean(loo_residuals**2, axis=1))
    coef = (effects * singular_values / (singular_values**2 + PENALTIES[best])) @ right
    return coef, loo_residuals[best]
