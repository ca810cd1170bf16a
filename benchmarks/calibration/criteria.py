"""Scoring the constants on the tuning cases. Each function returns statistics and a cost."""

import math
from collections import defaultdict

import numpy as np
from cases import build_estimator, drop_overlap, select_blend

COMPONENTS = ("bias_sq", "variance", "noise")
# Set above the targets, because coverage is slightly lower on unseen problems.
COVERAGE, FORECAST_COVERAGE, GAIN_COVERAGE, MAX_REFUTED_FRACTION = 0.96, 0.94, 0.97, 0.033
# The cost of an interval as wide as the error. Real tables need wide ones for noise and bias².
WIDTH_COSTS = {"bias_sq": 0.05, "noise": 0.05, "variance": 0.35, "error": 0.1, "forecast": 0.06}
# The cost of a missing or wrong verdict.
VERDICT_COST = 0.15
# The log ratio of the noise's lower bound to the lowest error at which the penalty starts.
NEAR_MISS = 0.05


def _compute_means(scores):
    return {name: float(np.mean(values)) for name, values in scores.items()}


def _compute_shortfall(coverage, aim):
    return max(aim - coverage, 0.0)


def score_simulated(gathered):
    strata = defaultdict(lambda: defaultdict(list))
    for measured, truth, future in gathered:
        kind, n = "regression" if future else "classification", measured.estimator.n_train
        variants = {kind: measured}
        if n == 500 and future:
            variants["no overlap"] = drop_overlap(measured)
        for variant, estimator in variants.items():
            _score_decomposition(strata[variant, n], build_estimator(estimator), truth, future)
    figures, cost = {key: _compute_means(scores) for key, scores in strata.items()}, 0.0
    for means in figures.values():
        cost += (
            means["three-component error"]
            + 2 * means["two-component error"]
            + _compute_forecast_cost(means)
        )
        for name in (*COMPONENTS, "error"):
            cost += _compute_shortfall(means[f"coverage of {name}"], COVERAGE)
            cost += WIDTH_COSTS[name] * means[f"width of {name}"]
    blends = [select_blend(m) for m, *_ in gathered if m.estimator.n_train == 500]
    verdict_rate = np.mean(
        [build_estimator(m).components["blend"].find_dominant() == "noise" for m in blends]
    )
    cost = cost / len(figures) + VERDICT_COST * (1 - verdict_rate)
    return figures | {("the blend", 500): {"verdict is noise": verdict_rate}}, cost


def _score_decomposition(scores, estimator, truth, future):
    for label in estimator.scores:
        components, true = estimator.components[label], truth[label]
        total = true["error"]
        deviations = {name: getattr(components, name).value - true[name] for name in COMPONENTS}
        scores["three-component error"].append(min(sum(map(abs, deviations.values())) / total, 2))
        two = abs(deviations["variance"]) + abs(deviations["bias_sq"] + deviations["noise"])
        scores["two-component error"].append(min(two / total, 2))
        for name in (*COMPONENTS, "error"):
            _, low, high = getattr(components, name)
            scores[f"coverage of {name}"].append(low <= true[name] <= high)
            scores[f"width of {name}"].append(min((high - low) / total, 2))
        if future:
            _score_forecast(scores, estimator, label, future[label]["error"] / total)


def _score_forecast(scores, estimator, label, ratio):
    forecast = [*estimator.forecast(label)][-1]
    scores["forecast error"].append(abs(forecast.ratio - ratio))
    scores["coverage of forecast"].append(forecast.ratio_low <= ratio <= forecast.ratio_high)
    scores["width of forecast"].append(min(forecast.ratio_high - forecast.ratio_low, 2))


def _compute_forecast_cost(means):
    if "forecast error" not in means:
        return 0.0
    missed = _compute_shortfall(means["coverage of forecast"], FORECAST_COVERAGE)
    return means["forecast error"] + missed + WIDTH_COSTS["forecast"] * means["width of forecast"]


def score_real(gathered):
    scores = defaultdict(list)
    for measured, current_error, future, min_error in gathered:
        estimator = build_estimator(measured)
        best = min(estimator.scores, key=lambda label: estimator.at_full_size[label].error.value)
        components = estimator.components[best]
        scores["noise refuted"].append(components.noise.low > min_error)
        # A smooth penalty, because a count of two or three tables would be overfitted.
        margin = math.log(max(components.noise.low / min_error, 0.01)) / NEAR_MISS
        scores["noise nearly refuted"].append(1 / (1 + math.exp(-margin)))
        scores["bounded only from above"].append(bool(estimator.noise.no_lower_bound_reason))
        if min_error > 0.9 * current_error:
            scores["verdict is noise, where flat"].append(components.find_dominant() == "noise")
        is_refuted = components.find_dominant() == "noise" and min_error < current_error / 2
        scores["verdict is noise, where it is not"].append(is_refuted)
        if future:
            _score_forecast(scores, estimator, "blend", future / current_error)
    means = _compute_means(scores)
    cost = (
        4 * max(means["noise nearly refuted"] - MAX_REFUTED_FRACTION, 0)
        + _compute_forecast_cost(means) / 4
    )
    wrong = 1 - means["verdict is noise, where flat"] + means["verdict is noise, where it is not"]
    return {("real", "all"): means}, cost + VERDICT_COST * wrong


def score_remedies(gathered):
    scores = defaultdict(list)
    for _, paired, ratio in (remedy for remedies in gathered for remedy in remedies):
        _, low, high = paired.estimate_gain()
        scores["coverage of gain"].append(low <= 1 - ratio <= high)
        scores["width of gain"].append(min(high - low, 1))
        if ratio < 0.95:
            scores["a real gain is significant"].append(low > 0)
        if low > 0:
            scores["coverage of a significant gain"].append(low <= 1 - ratio <= high)
            scores["a significant gain is real"].append(ratio < 1)
    means = _compute_means(scores)
    coverage = min(means["coverage of gain"], means["coverage of a significant gain"])
    cost = (
        2 * _compute_shortfall(coverage, GAIN_COVERAGE)
        + (1 - means["a real gain is significant"]) / 2
    )
    return {("steps", "all"): means}, cost + means["width of gain"] / 8
