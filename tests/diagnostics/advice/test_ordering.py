"""Which advice follows from which measurements, and in what order. No model is fitted."""

from dataclasses import replace

import pytest

from biasvar.diagnostics.advice.context import AdviceContext, ModelForecast
from biasvar.diagnostics.advice.ordering import build_advice
from biasvar.diagnostics.remedies.base import Remedy
from biasvar.diagnostics.remedies.ranking import RankedRemedy
from biasvar.metrics.stats.intervals import ErrorComponents, Estimate
from biasvar.results.rows import Forecast


def make_estimate(value):
    return Estimate(value, 0.9 * value, 1.1 * value)


def make_forecast(ratio, relative_error=1.0):
    estimate = ratio, ratio - 0.005, ratio + 0.005
    return ModelForecast(Forecast("model", 4, *estimate, 400, *estimate), relative_error)


def make_context(bias_sq, variance, ratio=0.99, **fields):
    components = map(make_estimate, (1.0, bias_sq, variance, 1 - bias_sq - variance))
    return AdviceContext(
        components=ErrorComponents(*components), forecast=make_forecast(ratio), **fields
    )


def make_remedy(code, gain):
    return RankedRemedy(Remedy(code, "Change it", None), None, *[make_estimate(gain)] * 2)


def list_codes(context):
    return [advice.code for advice in build_advice(context)]


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        (make_context(0.7, 0.01), ["more_flexible", "better_columns"]),
        (make_context(0.01, 0.7, ratio=0.8), ["simpler", "more_rows", "better_columns"]),
        (make_context(0.01, 0.7, ratio=0.5), ["more_rows", "simpler", "better_columns"]),
        (make_context(0.01, 0.01), ["better_columns"]),
        (make_context(0.01, 0.01, is_noise_improving=True), ["more_rows", "better_columns"]),
        (make_context(0.01, 0.01, is_noise_upper_bound=True), ["more_rows"]),
        (make_context(0.7, 0.01, is_dominated_by_outliers=True), ["better_columns"]),
        (make_context(0.01, 0.7, is_blend=True, is_default_model=True), ["better_columns"]),
        (
            make_context(0.6, 0.01, ratio=0.9, drift_fraction=0.6),
            ["follow_drift", "better_columns"],
        ),
    ],
)
def test_rules_and_their_order(context, expected):
    assert list_codes(context) == expected


def test_significant_improvement_leads_and_replaces_the_forecast_of_its_kind():
    advice = build_advice(make_context(0.01, 0.7, remedies=[make_remedy("simpler", 0.3)]))
    assert [(a.code, a.tried) for a in advice] == [("simpler", True), ("better_columns", False)]


def test_dominant_component_is_reported_even_if_its_remedy_failed():
    [first, *_] = build_advice(make_context(0.01, 0.7, remedies=[make_remedy("simpler", 0.0)]))
    assert (first.code, first.tried) == ("simpler", False)
    assert "variance (overfitting) is about 70%" in first.message


def test_gain_from_more_rows_excludes_what_the_blend_gains_today():
    context = replace(make_context(0.01, 0.01), blend_forecast=make_forecast(0.75, 0.8))
    [first, *_] = build_advice(context)
    assert (first.code, first.gain) == ("more_rows", pytest.approx(0.8 - 0.8 * 0.75))
    assert "beyond what the blend would remove now" in first.message
