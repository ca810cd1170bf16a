"""Shift diagnoses built from given numbers, for testing how they are presented."""

import biasvar as bv
from biasvar.results.advice_record import Advice
from biasvar.results.run_info import RunInfo
from biasvar.results.shift_record import FeatureBin, FeatureShift, ShiftRow

OLD_ERROR = 100.0
BINS = (
    FeatureBin("< 10", 0.5, 0.1, 80.0, 90.0, 0.5, 1.0),
    FeatureBin("10 to 20", 0.5, 0.3, 120.0, 300.0, -0.5, -12.0),
    FeatureBin("> 20", 0.0, 0.6, None, 500.0, None, -20.0),
)


def expand_estimate(key, value, half_width):
    bounds = (None, None) if value is None else (value - half_width, value + half_width)
    return {key: value, f"{key}_low": bounds[0], f"{key}_high": bounds[1]}


def make_feature(column="speed", kind="concept_shift", increase=250.0, bins=BINS):
    return FeatureShift(column, kind, f"{column} changed.", increase, bins)


def make_remedy(action="Retrain on both tables", gain=0.6, half_width=0.1):
    message = f"{action}. That removes {gain:.0%} of the error."
    return Advice("retrain", message, action, True, gain, gain - half_width, gain + half_width)


def make_shift(
    verdict="concept_shift",
    covariate=20.0,
    concept=250.0,
    extrapolation=30.0,
    broken=0.0,
    *,
    half_width=15.0,
    means=(50.0, 50.0),
    target="price",
    **fields,
):
    """Return a result whose old error is 100. Without `concept`, the new rows have no targets.

    `means` are the actual and the predicted mean of the new rows.
    """
    increase = covariate + (concept or 0) + extrapolation
    container = covariate if concept is None else concept
    estimates = {
        "error": OLD_ERROR,
        "error_new": OLD_ERROR + increase,
        "increase": increase,
        "covariate_shift": covariate,
        "concept_shift": concept,
        "extrapolation": extrapolation,
        "data_quality": broken,
        "remainder": container - broken,
    }
    contents = {}
    for key, value in estimates.items():
        contents |= expand_estimate(key, value, half_width)
    del contents["remainder"]

    def make_row(table, key, row_count, actual, predicted):
        error = (contents[key + suffix] for suffix in ("", "_low", "_high"))
        return ShiftRow("boosting", None, 1500, *error, table, row_count, actual, predicted)

    new_actual = None if concept is None else means[0]
    run = RunInfo.from_settings("diagnose_shift", 0, "5 folds", "refit", "")
    defaults = {
        "loss": "squared",
        "rows": (
            make_row("old", "error", 1500, 50.0, 50.0),
            make_row("new", "error_new", 1000, new_actual, means[1]),
        ),
        "notes": (),
        "run": run.from_mapping({**run, "rows": 1500, "target": target}),
        "baseline": 1000.0,
        "outside_fraction": 0.25,
        "features": (make_feature(),),
        "advice": (make_remedy(),),
        "unhelpful": (),
    }
    return bv.ShiftDiagnosis(verdict=verdict, **contents, **defaults | fields)
