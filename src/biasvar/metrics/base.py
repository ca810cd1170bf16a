"""A metric of a `PredictionSet`, its measured value, and that value's confidence interval."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from biasvar.metrics.prediction_set import DECISION_FUNCTION, PREDICT, PredictionSet
from biasvar.metrics.stats.intervals import Z_95, Estimate, compute_wilson_interval, get_t_quantile
from biasvar.metrics.stats.pairing import BucketLosses
from biasvar.utils.arrays import Floats

# Folds have training rows in common, so the variation between test rows understates the standard
# error by this factor. Tuned by benchmarks/intervals.
FOLD_OVERLAP_INFLATION = 1.35
# Quantiles and skewed sums depend on few buckets, so their standard errors are themselves noisy.
DOF_PER_BUCKET, MIN_DOF = 1.5, 3
# A proportion's interval allows for at least this many further rows of the rarest class.
PSEUDO_ROW_COUNT = 1.5
# Any other classification metric's interval allows for at least this many changed predictions.
PSEUDO_CHANGE_COUNT = 2
# Near 0, a further true positive raises F1 by more than it raises a proportion.
F1_FACTOR = 3

# The metric's range: a proportion, a value of one sign, or any real number.
MetricScale = Literal["proportion", "positive", "any"]


def encode_scores(probabilities: Floats, response_method: str, floor: float = 1e-15) -> Floats:
    """Return `response_method`'s output for `probabilities`, clipped to [floor, 1 - floor]."""
    clipped = probabilities.clip(floor, 1 - floor)
    if response_method == DECISION_FUNCTION:
        return np.asarray(np.log(clipped / (1 - clipped)))
    return np.asarray(clipped / clipped.sum(axis=-1, keepdims=True))


class Measurement(NamedTuple):
    """A metric's value, with the influences from which its standard error follows."""

    value: float
    # Each bucket of rows' influence on the value. The squares sum to the value's variance.
    influence: Floats
    # The largest change that one row's predicted class can make, where that is known.
    resolution: float = 0.0
    # For a mean over folds, the number of folds in which the metric is defined.
    fold_count: int = 0
    # Why the value is NaN.
    undefined_reason: str = ""

    @classmethod
    def make_undefined(cls, reason: str) -> Measurement:
        return cls(math.nan, np.zeros(2), undefined_reason=reason)

    @classmethod
    def from_jackknife(cls, value: float, leave_one_out_values: Floats) -> Measurement:
        """Build from the values without each bucket. An undefined one counts as unchanged."""
        differences = np.nan_to_num(value - leave_one_out_values, posinf=0.0, neginf=0.0)
        bucket_count = len(differences)
        return cls(value, (differences - differences.mean()) * (bucket_count - 1) / bucket_count)

    def scale(self, factor: float) -> Measurement:
        return self._replace(
            value=self.value * factor,
            influence=self.influence * factor,
            resolution=self.resolution * factor,
        )

    @property
    def dof(self) -> float:
        """The degrees of freedom of `standard_error`, which fall if a few buckets dominate it."""
        squares = (self.influence / (np.abs(self.influence).max() or 1.0)) ** 2
        effective_count = squares.sum() ** 2 / (squares @ squares or 1.0)
        return min(max(DOF_PER_BUCKET * float(effective_count), MIN_DOF), len(self.influence) - 1)

    @property
    def standard_error(self) -> float:
        bucket_count = max(len(self.influence), 2)
        return math.sqrt(self.influence @ self.influence * bucket_count / (bucket_count - 1))


@dataclass(frozen=True, eq=False)
class Metric:
    """A named function of a `PredictionSet`, with the properties that its interval depends on."""

    name: str
    measure: Callable[[PredictionSet], Measurement]
    # The value for perfect predictions, or the infinity that it tends to. Nearer is better.
    ideal: float
    scale: MetricScale
    # The metric reads the first of these that the model has.
    response_methods: tuple[str, ...] = (PREDICT,)
    # Whether all constant predictions get the same value, as with AUC and correlations.
    compares_rows: bool = False
    # Whether it is a total over the rows, such as a profit.
    is_sum: bool = False
    # Whether `measure` itself returns the mean over folds.
    averages_folds: bool = False
    # The value alone, if that is much quicker than `measure`.
    value_function: Callable[[PredictionSet], float] | None = None

    @property
    def needs_scores(self) -> bool:
        return self.response_methods[0] != PREDICT

    def select_response_method(self, available: Collection[str]) -> str | None:
        return next((method for method in self.response_methods if method in available), None)

    @np.errstate(all="ignore")
    def compute_value(self, predictions: PredictionSet) -> float:
        if self.value_function is None:
            return self.measure(predictions).value
        return self.value_function(predictions)

    def compute_shortfall(self, value: float) -> float:
        """Return how far `value` is from the best possible one, or from 0 if there is none."""
        if self.scale == "proportion":
            return 1 - value
        return self._get_direction(value) * (value - self._origin)

    def to_loss(self, measurement: Measurement) -> tuple[float, BucketLosses]:
        """Return the distance from the ideal, overall and by bucket, for model selection."""
        direction = self._get_direction(measurement.value)
        distance = direction * (measurement.value - self._origin)
        bucket_count = len(measurement.influence)
        by_bucket = distance + direction * bucket_count * measurement.influence
        return distance, BucketLosses(by_bucket, np.ones(bucket_count))

    def convert_loss_to_value(self, loss: float, reference_value: float) -> float:
        """Invert `to_loss`, on the same side of the ideal as `reference_value`."""
        return self._origin + self._get_direction(reference_value) * loss

    def _get_direction(self, value: float) -> int:
        return -1 if value < self.ideal else 1

    @property
    def _origin(self) -> float:
        return self.ideal if math.isfinite(self.ideal) else 0.0

    def compute_interval(self, measurement: Measurement, predictions: PredictionSet) -> Estimate:
        """Return the measured value with a 95% confidence interval within the metric's range."""
        value = measurement.value
        dof = measurement.dof if self.scale == "any" else len(measurement.influence) - 1
        half_width = get_t_quantile(dof) * FOLD_OVERLAP_INFLATION * measurement.standard_error
        if self.scale == "any" or not math.isfinite(value + half_width):
            half_width = math.hypot(half_width, PSEUDO_CHANGE_COUNT * measurement.resolution)
            return Estimate.from_half_width(value, half_width, -math.inf)
        if self.scale == "positive":
            sign = -1 if value < 0 else 1  # scikit-learn's "neg_" scorers
            bounds = [sign * bound for bound in Estimate.from_log_scale(abs(value), half_width)]
            return Estimate(value, min(bounds), max(bounds))
        return self._compute_proportion_interval(value, half_width, predictions)

    def _compute_proportion_interval(
        self, value: float, half_width: float, predictions: PredictionSet
    ) -> Estimate:
        low = high = value
        if half_width > 0 and 0 < value < 1:
            effective_count = value * (1 - value) * (Z_95 / half_width) ** 2
            _, low, high = compute_wilson_interval(value, effective_count)
        # If every prediction is right, or every one wrong, the sample variance is 0.
        counts = np.bincount(predictions.y_true)
        row_count = len(predictions) if self.name == "accuracy" else int(counts[counts > 0].min())
        row_count *= len(predictions.scored_classes)
        min_decrease = PSEUDO_ROW_COUNT / (row_count + PSEUDO_ROW_COUNT)
        is_f1 = self.name.startswith("f1")
        min_increase = min(F1_FACTOR * min_decrease, 1) if is_f1 else min_decrease
        low = min(low, value * (1 - min_decrease))
        return Estimate(value, low, max(high, value + min_increase * (1 - value)))
