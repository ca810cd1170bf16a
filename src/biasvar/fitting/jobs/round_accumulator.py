"""The accumulator for many rounds of predictions at fixed points, against a known truth.

Rounds are summed in a fixed number of batches, so memory does not grow with them. Leaving out one
batch at a time (the jackknife) gives a standard error for every component, under any loss.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from biasvar.metrics.losses import ZERO_ONE
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import Z_95, ErrorComponents, Estimate, get_t_quantile
from biasvar.metrics.stats.moments import Summary
from biasvar.utils.arrays import Array, Floats, Ints

BATCH_COUNT = 20
# Rounds are exchangeable, so the first ones are a random sample.
MAX_MEDIAN_ROUNDS = 1000
WORST_ROUND_COUNT = 5
# The summary arrays that merging adds, and those with one entry per batch.
SUMMED_KEYS = ("excess_by_point", "accuracy", "train_error", "within_by_point")
BATCH_SUM_KEYS = ("counts", "link_sums", "excess", "within")
# With fewer rounds, a few of them account for most of the variance of any model.
MIN_STABILITY_ROUNDS = 20
# A variance below this fraction of the excess error is rounding error.
VARIANCE_RTOL = 1e-13


@dataclass(frozen=True, eq=False)
class RoundComponents:
    """One candidate's decomposition. `excess` and `median_excess` exclude the noise."""

    excess: Estimate
    bias_sq: Estimate
    variance: Estimate
    # The fraction of the variance that is due to the round with the highest loss.
    worst_round_fraction: float
    # Whether a few extreme rounds dominate the variance.
    unstable: bool
    median_excess: float
    central: Floats
    bias_sq_by_point: Floats
    variance_by_point: Floats
    # The first rounds' predictions.
    fits: Floats
    accuracy: float | None
    train_error: float | None
    # The variance that remains for a fixed training set, if there are several seeds.
    variance_seed: Estimate | None

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.excess.high)

    def with_noise(self, noise: Estimate) -> ErrorComponents:
        return ErrorComponents(self.excess.add(noise), self.bias_sq, self.variance, noise)


@dataclass(frozen=True, eq=False)
class RoundAccumulator:
    loss: Loss
    truth: Floats
    n_rounds: int
    # The number of rounds whose predictions are retained for plots.
    n_retained_rounds: int = 0
    # Whether the test points are a random sample, which widens the confidence intervals.
    has_sampled_points: bool = False
    # The number of fits to each round's training set.
    n_seeds: int = 1

    def update(self, rounds: range, predictions: Floats) -> Summary:
        """Summarize `predictions` of shape (n_fits, n_candidates, n_points[, n_classes]).

        With several seeds, the fits of each round are adjacent.
        """
        summary: dict[str, Array] = {}
        if self.truth.ndim > 1:
            # A job that can call the models' own `predict` replaces this.
            accuracies = np.vecdot(ZERO_ONE.prepare(predictions), self.truth)
            summary["accuracy"] = accuracies.mean(axis=-1).sum(axis=0) / self.n_seeds
        predictions = self.loss.prepare(predictions)
        excess = self.loss.compute_excess(predictions, self.truth)
        link_values = self.loss.apply_link(predictions)
        batch_ids, counts = self._assign_batches(rounds)
        starts = counts.cumsum() - counts
        if self.n_seeds > 1:
            predictions = predictions[:: self.n_seeds]
            excess = self._average_seeds(excess)
            link_values = self._average_seeds(link_values)
            # The variance within each round, between its seeds.
            within = excess - self._compute_central_excess(link_values)
            summary["within"] = np.add.reduceat(within.mean(axis=-1), starts)
            summary["within_by_point"] = within.sum(axis=0)
        round_excess = excess @ np.full(len(self.truth), 1 / len(self.truth))
        batch_ranges = zip(starts.tolist(), (starts + counts).tolist(), strict=True)
        return summary | {
            **_summarize_round_excess(rounds, round_excess, batch_ids, counts),
            "link_sums": np.array([_sum_rounds(link_values[a:b]) for a, b in batch_ranges]),
            "excess_by_point": _sum_rounds(excess),
            "fits": predictions[: max(self.n_retained_rounds - rounds.start, 0)].copy(),
        }

    def update_linear(self, rounds: range, coefficients: Floats, terms: Floats) -> Summary:
        """Return `update(rounds, coefficients @ terms)` for the squared error and one seed.

        The errors are the product of two thin matrices. Replacing either by its triangular factor
        preserves the sums of squares along its long axis, without forming the product.
        """
        n_rounds, n_candidates, n_terms = coefficients.shape
        # Shapes (n_candidates, n_terms + 1, n_rounds) and (n_terms + 1, n_points).
        weights = np.full((n_candidates, n_terms + 1, n_rounds), -1.0)
        weights[:, :-1] = coefficients.transpose(1, 2, 0)
        functions = np.vstack([terms, self.truth])
        by_round = np.linalg.qr(functions.T, mode="r") @ weights
        by_point = np.linalg.qr(weights.mT, mode="r") @ functions
        round_excess = np.einsum("ckr,ckr->cr", by_round, by_round).T / len(self.truth)
        batch_ids, counts = self._assign_batches(rounds)
        batch_sums = np.add.reduceat(coefficients, counts.cumsum() - counts)
        return {
            **_summarize_round_excess(rounds, round_excess, batch_ids, counts),
            "link_sums": batch_sums @ terms,
            "excess_by_point": np.einsum("ckp,ckp->cp", by_point, by_point),
            "fits": coefficients[: max(self.n_retained_rounds - rounds.start, 0)].copy() @ terms,
        }

    def _assign_batches(self, rounds: range) -> tuple[Ints, Ints]:
        """Return the batches that `rounds` fall in, and the number of them in each."""
        batch_count = min(BATCH_COUNT, self.n_rounds)
        ids = np.arange(rounds.start, rounds.stop) * batch_count // self.n_rounds
        return np.arange(ids[0], ids[-1] + 1), np.bincount(ids - ids[0])

    def _average_seeds(self, values: Floats) -> Floats:
        return np.asarray(values.reshape(-1, self.n_seeds, *values.shape[1:]).mean(axis=1))

    def _compute_central_excess(self, link_values: Floats) -> Floats:
        """Return the excess loss of the predictions that have these values on the link scale."""
        return self.loss.compute_excess(self.loss.apply_inverse_link(link_values), self.truth)

    def merge(self, first: Summary, second: Summary) -> Summary:
        """Merge two summaries, where the rounds of `second` follow those of `first`."""
        merged = {key: first[key] + second[key] for key in SUMMED_KEYS if key in first}
        for key in ("first_excesses", "worst_excesses", "fits"):
            merged[key] = np.concatenate([first[key], second[key]])
        merged["worst_excesses"] = np.sort(merged["worst_excesses"], axis=0)[-WORST_ROUND_COUNT:]
        # One batch may have rounds in both.
        overlap = int(first["batch_ids"][-1] == second["batch_ids"][0])
        merged["batch_ids"] = np.concatenate([first["batch_ids"], second["batch_ids"][overlap:]])
        for key in filter(first.__contains__, BATCH_SUM_KEYS):
            merged[key] = np.concatenate([first[key], second[key][overlap:]])
            if overlap:
                merged[key][len(first[key]) - 1] += second[key][0]
        return merged

    @np.errstate(all="ignore")  # The NaN of a failed candidate propagates through the sums.
    def finish(self, summary: Summary, *, corrected: bool = True) -> list[RoundComponents]:
        """Return each candidate's components.

        With `corrected`, the variance that a finite number of rounds leaves in the central
        prediction is moved from bias² to variance.
        """
        link_total = summary["link_sums"].sum(axis=0)
        central = self.loss.apply_inverse_link(link_total / self.n_rounds)
        by_point, half_widths = self._decompose(summary, link_total, central, corrected)
        means = by_point.mean(axis=-1).T.tolist()
        half_width_lists = half_widths.T.tolist()
        first_excesses = np.sort(summary["first_excesses"], axis=0)
        count = len(first_excesses)
        medians = (first_excesses[count // 2] + first_excesses[(count - 1) // 2]) / 2
        worst_count = min(max(self.n_rounds // 60, 1), WORST_ROUND_COUNT)
        worst_excesses = summary["worst_excesses"][-worst_count:].T.tolist()

        def get_mean(key: str, index: int) -> float | None:
            return float(summary[key][index]) / self.n_rounds if key in summary else None

        return [
            RoundComponents(
                *self._estimate_components(mean, half_width_lists[index], worst_excesses[index]),
                median_excess=float(medians[index]),
                central=central[index],
                bias_sq_by_point=by_point[1, index],
                variance_by_point=by_point[2, index],
                fits=summary["fits"][:, index],
                accuracy=get_mean("accuracy", index),
                train_error=get_mean("train_error", index),
                variance_seed=self._estimate_seed_variance(summary, index, mean[0], mean[2]),
            )
            for index, mean in enumerate(means)
        ]

    def _decompose(
        self, summary: Summary, link_total: Floats, central: Floats, corrected: bool
    ) -> tuple[Floats, Floats]:
        """Return the excess, bias² and variance at each point, and their means' half-widths.

        The shapes are (3, n_candidates, n_points) and (3, n_candidates).
        """
        excess = summary["excess_by_point"] / self.n_rounds
        variance = excess - self.loss.compute_excess(central, self.truth)
        half_widths = self._compute_half_widths(summary, link_total, corrected)
        if corrected and self.loss.variance_is_signed:
            mode_bias = self._estimate_mode_bias(summary, central)
            variance = variance + mode_bias
            half_widths[1:] = np.hypot(half_widths[1:], mode_bias.mean(axis=-1))
        elif corrected:
            # Only the variance between rounds remains in their mean.
            between = variance - summary.get("within_by_point", 0.0) / self.n_rounds
            variance = variance + between / (self.n_rounds - 1)
        by_point = np.stack([excess, excess - variance, variance])
        if self.has_sampled_points and len(self.truth) > 1:
            point_half_widths = Z_95 * by_point.std(axis=-1, ddof=1) / len(self.truth) ** 0.5
            half_widths = np.hypot(half_widths, point_half_widths)
        return by_point, half_widths

    def _compute_half_widths(self, summary: Summary, link_total: Floats, corrected: bool) -> Floats:
        """Return the jackknife confidence half-widths of the excess, bias² and variance."""
        # Each array has a row per batch, computed from the rounds outside that batch.
        counts = self.n_rounds - summary["counts"]
        link_means = (link_total - summary["link_sums"]) / counts.reshape(
            -1, *[1] * link_total.ndim
        )
        excess = (summary["excess"].sum(axis=0) - summary["excess"]) / counts[:, None]
        variance = excess - self._compute_central_excess(link_means).mean(axis=-1)
        if corrected and not self.loss.variance_is_signed:
            variance *= (counts / np.maximum(counts - 1, 1))[:, None]
        std = np.stack([excess, excess - variance, variance]).std(axis=1)
        dof = len(counts) - 1
        return np.asarray(get_t_quantile(dof) * math.sqrt(dof) * std)

    def _estimate_mode_bias(self, summary: Summary, mode: Floats) -> Floats:
        """Return how much of the modal class's loss at each point is due to finite rounds.

        That amount falls as n_rounds^-p, with p between 1/2 and 1. The modes of a quarter of the
        rounds and of a single batch together determine both p and the amount.
        """
        batch_votes = summary["link_sums"]
        batch_count = len(batch_votes)
        mode_excess = self.loss.compute_excess(mode, self.truth)

        def iter_increases(window: int) -> Iterator[Floats]:
            """Yield the increase in loss for the mode of each cyclic window of batches."""
            for start in range(batch_count):
                votes = batch_votes.take(range(start, start + window), axis=0, mode="wrap")
                yield self._compute_central_excess(votes.sum(axis=0)) - mode_excess

        quarter_window = max(batch_count // 4, 1)
        is_close_vote = np.zeros(mode_excess.shape, bool)
        quarter_increase = np.zeros(len(mode_excess))
        for increase in iter_increases(quarter_window):
            is_close_vote |= increase != 0
            quarter_increase += increase.mean(axis=-1)
        batch_increase = sum(increase.mean(axis=-1) for increase in iter_increases(1))
        # The expected increase relative to the amount: a row per window, and a column per p.
        size_ratios = np.array([[batch_count / quarter_window], [batch_count]])
        growths = size_ratios ** np.array([0.5, 1]) - 1
        epsilon = 1e-12
        observed_ratio = batch_increase / np.maximum(quarter_increase, epsilon)
        growth = np.interp(observed_ratio, growths[1] / growths[0], growths[0])
        # Only the loss on close votes can be sampling error.
        close_excess = mode_excess * is_close_vote
        amount = quarter_increase / batch_count / growth
        fraction = amount / np.maximum(close_excess.mean(axis=-1), epsilon)
        return np.asarray(close_excess * fraction.clip(0, 1)[:, None])

    def _estimate_seed_variance(
        self, summary: Summary, candidate_index: int, excess: float, variance: float
    ) -> Estimate | None:
        if self.n_seeds == 1:
            return None
        counts = summary["counts"]
        by_batch = summary["within"][:, candidate_index] / counts
        if not self.loss.variance_is_signed:
            by_batch = by_batch * self.n_seeds / (self.n_seeds - 1)
        value = float(np.average(by_batch, weights=counts))
        std = float(by_batch.std(ddof=1))
        half_width = get_t_quantile(len(counts) - 1) * std / math.sqrt(len(counts))
        if abs(value) < VARIANCE_RTOL * excess:
            return Estimate.from_exact(0.0)
        if self.loss.variance_is_signed:
            return Estimate.from_half_width(value, half_width, -math.inf)
        return Estimate.from_log_scale(min(value, variance, excess), half_width)

    def _estimate_components(
        self, means: list[float], half_widths: list[float], worst_excesses: list[float]
    ) -> tuple[Estimate, Estimate, Estimate, float, bool]:
        """Return the first five fields of one candidate's `RoundComponents`."""
        excess, bias_sq, variance = means
        is_signed = self.loss.variance_is_signed
        if is_signed:
            variance_estimate = Estimate.from_half_width(variance, half_widths[2], -math.inf)
        else:
            # A variance above the excess would make bias² negative.
            variance = 0.0 if variance < VARIANCE_RTOL * excess else min(variance, excess)
            bias_sq = excess - variance
            variance_estimate = Estimate.from_log_scale(variance, half_widths[2])
        excess_estimate = Estimate.from_log_scale(excess, half_widths[0])
        # The correction for finite rounds is right on average, but this run may have needed none.
        bias_half_width = math.hypot(half_widths[1], variance / self.n_rounds)
        bias_estimate = Estimate.from_half_width(bias_sq, bias_half_width)

        # An extreme round pulls the central prediction towards itself.
        scale = (1 - 1 / self.n_rounds) ** 2 / (self.n_rounds * variance or math.inf)
        fractions = [(loss - bias_sq) * scale for loss in worst_excesses]
        can_assess = not is_signed and self.n_rounds >= MIN_STABILITY_ROUNDS
        is_unstable = can_assess and sum(fractions) > 0.4 and variance > 0.1 * excess
        if is_unstable:
            variance_estimate = _widen_for_heavy_tail(variance_estimate, sum(fractions))
            low = min(excess_estimate.low, variance_estimate.low)
            excess_estimate = Estimate(excess, low, variance_estimate.high + bias_sq)
        if not is_signed:  # The excess is at least the sum of its components' lower bounds.
            low = max(excess_estimate.low, bias_estimate.low + variance_estimate.low)
            excess_estimate = excess_estimate._replace(low=min(low, excess))
        worst_fraction = min(fractions[-1], 1.0)
        return excess_estimate, bias_estimate, variance_estimate, worst_fraction, is_unstable


def _summarize_round_excess(
    rounds: range, round_excess: Floats, batch_ids: Ints, counts: Ints
) -> Summary:
    return {
        "batch_ids": batch_ids,
        "counts": counts,
        "excess": np.add.reduceat(round_excess, counts.cumsum() - counts),
        "first_excesses": round_excess[: max(MAX_MEDIAN_ROUNDS - rounds.start, 0)],
        "worst_excesses": np.sort(round_excess, axis=0)[-WORST_ROUND_COUNT:],
    }


def _sum_rounds(values: Floats) -> Floats:
    """Sum over the first axis by a matrix product, which is faster than `sum`."""
    return np.asarray(np.ones(len(values)) @ values.reshape(len(values), -1)).reshape(
        values.shape[1:]
    )


def _widen_for_heavy_tail(variance: Estimate, extreme_fraction: float) -> Estimate:
    """Widen the interval of a variance, of which a few rounds contribute `extreme_fraction`.

    Rarer and worse rounds than those observed are likely, but so is an unusually extreme sample.
    """
    low = variance.value * max(1 - extreme_fraction, 0)
    high = variance.value * 10 ** (1 + 2 * min(extreme_fraction, 1))
    return Estimate(variance.value, min(variance.low, low), max(variance.high, high))
