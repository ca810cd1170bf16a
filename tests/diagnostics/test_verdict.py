"""Which verdict follows from which gains and components. No model is fitted."""

import pytest

from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.ranking import RankedRemedy
from biasvar.diagnostics.verdict import judge_remedies
from biasvar.metrics.stats.intervals import ErrorComponents, Estimate


def judge(
    bias_sq, variance, gain, half_width, blend_variance=0.05, calibration_gain=0.0, train_error=0.9
):
    values = 1.0, bias_sq, variance, 1 - bias_sq - variance
    components = ErrorComponents(*(Estimate(v, 0.9 * v, 1.1 * v) for v in values))
    estimate = Estimate(gain, gain - half_width, gain + half_width)
    blend = RankedRemedy(Remedy("other_model", "", None, blend=object()), None, estimate, estimate)
    return judge_remedies(
        components, [blend], blend_variance, train_error, lambda: calibration_gain
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        # An unpruned tree's variance ties with the noise.
        ((0.02, 0.5, 0.45, 0.1), ("variance", "overfitting")),
        ((0.3, 0.02, 0.25, 0.1), ("bias", "underfitting")),
        # The blend has nearly as much variance, so it gains by a lower bias².
        ((0.2, 0.3, 0.2, 0.1, 0.27), ("bias", "underfitting")),
        ((0.3, 0.02, 0.25, 0.1, 0.05, 0.2), ("bias", "miscalibration")),
        ((0.02, 0.5, 0.45, 0.1, 0.05, 0.3), ("variance", "overfitting")),
        # Where the two components are about equal, the training error decides.
        ((0.25, 0.3, 0.5, 0.1, 0.05, 0.0, 0.0), ("variance", "overfitting")),
        ((0.25, 0.3, 0.5, 0.1, 0.05, 0.0, 0.8), ("bias", "underfitting")),
        ((0.02, 0.2, 0.03, 0.01), ("noise", None)),
        ((0.02, 0.2, 0.03, 0.3), ("unclear", None)),
        ((0.02, 0.5, 0.4, 0.5), ("variance", "overfitting")),
        ((0.02, 0.5, 0.4, 0.9), ("unclear", None)),
        ((0.02, 0.2, 0.1, 0.2), ("unclear", None)),
        ((0.8, 0.02, 0.0, 0.01), ("unclear", None)),
    ],
)
def test_verdict_names_the_component_of_the_reducible_error(arguments, expected):
    verdict = judge(*arguments)
    assert (verdict.name, verdict.fault) == expected


def test_reducible_fraction_is_never_negative():
    assert judge(0.02, 0.02, -0.1, 0.15).reducible == pytest.approx((0, 0, 0.05))


def test_model_that_regularization_cures_is_overfitting():
    components = ErrorComponents(*map(Estimate.from_exact, (1.0, 0.1, 0.05, 0.85)))
    gain = Estimate(0.1, 0.05, 0.15)
    remedies = [
        RankedRemedy(Remedy("simpler", "", None), None, gain, gain),
        RankedRemedy(Remedy("other_model", "", None, blend=object()), None, gain, gain),
    ]
    faults = [judge_remedies(components, remedies, 0.04, error, float).fault for error in (0.1, 1)]
    assert faults == ["overfitting", "underfitting"]
