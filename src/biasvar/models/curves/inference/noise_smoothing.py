"""Smoothing of a noise profile, so that a prediction band has no corners or sampling noise."""

import numpy as np
lazy from scipy.interpolate import PchipInterpolator

from biasvar.data.noise_profile import NoiseProfile
from biasvar.utils.arrays import Floats

PENALTIES = np.geomspace(1e-2, 1e4, 25)
# A profile with more points than this already draws as a smooth line.
MAX_RESAMPLED_POINTS = 100
STEPS_PER_SEGMENT = 8


def smooth_bins(profile: NoiseProfile) -> NoiseProfile:
    """Smooth independent estimates in quantile bins, by as much as their sampling errors allow.

    The second differences of the log variance are penalized (Whittaker's smoother), and the
    penalties are averaged by restricted likelihood. A well-measured step therefore remains.
    """
    if (bin_count := len(profile.x)) < 3 or not (profile.std > 0).all():
        return profile
    precisions = 1 / profile.log_variance_uncertainty
    # The logarithm of a mean square is too low by about half its variance.
    observed = 2 * np.log(profile.std) + profile.log_variance_uncertainty / 2
    differences = np.diff(np.eye(bin_count), 2, axis=0)
    penalties = PENALTIES * precisions.mean()
    hessians = np.diag(precisions) + penalties[:, None, None] * (differences.T @ differences)
    covariances = np.linalg.inv(hessians)
    estimates = covariances @ (precisions * observed)
    deviance = (observed - estimates) @ (precisions * observed) + np.linalg.slogdet(hessians)[1]
    deviance -= len(differences) * np.log(penalties)
    posterior = np.exp((deviance.min() - deviance) / 2)
    posterior /= posterior.sum()
    mean = posterior @ estimates
    uncertainty = posterior @ (covariances.diagonal(axis1=1, axis2=2) + (estimates - mean) ** 2)
    return NoiseProfile(profile.x, np.exp(mean / 2 - uncertainty / 4), uncertainty)


def resample_profile(profile: NoiseProfile, grid: Floats) -> NoiseProfile:
    """Interpolate with a monotone cubic, which keeps the values at the points and never overshoots.

    `grid` spans the training range, to whose ends the profile is extended as a constant.
    """
    if not 2 < len(profile.x) <= MAX_RESAMPLED_POINTS:
        return profile
    knots = np.union1d(profile.x, grid[[0, -1]])
    values = np.column_stack(profile.interpolate(knots))
    if not np.isfinite(values).all():
        return profile
    steps = np.linspace(knots[:-1], knots[1:], STEPS_PER_SEGMENT, endpoint=False)
    x = np.union1d(steps, knots)
    return NoiseProfile(x, *PchipInterpolator(knots, values)(x).T)
