"""Figures of a diagnosis's remedies and error analysis, and of out-of-fold predictions."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from plot_helpers import SPECIAL_LABELS, draw, extract_svg_texts, get_result

import biasvar as bv
from biasvar.metrics.stats.intervals import Estimate
from biasvar.plotting.catalog import build_views
from biasvar.results.advice_record import Advice
from biasvar.results.error_patterns import (
    Agreement,
    BinnedComponents,
    Condition,
    FeatureBins,
    Segment,
)

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.xdist_group("figures"),
    pytest.mark.usefixtures("small_diagnosis"),
]


def test_each_remedys_bar_is_the_error_that_it_leaves():
    advice = (
        Advice.from_gain("simpler", "Prune", "", Estimate(0.4, 0.3, 0.5), tried=True),
        Advice.from_gain("more_rows", "Collect", "", Estimate(0.1, 0.0, 0.2), tried=False),
    )
    result = replace(get_result("diagnosis"), advice=advice)
    ax = draw(result, "steps")
    containers = ax.containers
    widths = [bars[0].get_width() for bars in containers if bars.get_label() == "remedy"]
    # More rows gain on top of the evaluated remedy.
    assert widths == pytest.approx(result.row(result.best).error * np.array([0.6, 0.5]))
    # The second interval has the uncertainty of both gains.
    intervals = [lines.get_segments()[0][:, 0] for lines in ax.collections]
    expected = [[0.5, 0.7], [0.5 - np.hypot(0.1, 0.1), 0.5 + np.hypot(0.1, 0.1)]]
    assert intervals == pytest.approx(result.row(result.best).error * np.array(expected))


def test_more_rows_add_to_the_blend_if_their_gain_was_forecast_for_it():
    more_rows = Advice.from_gain("more_rows", "Collect", "", Estimate(0.1, 0.0, 0.2), tried=False)
    advice = (
        Advice.from_gain("simpler", "Prune", "", Estimate(0.2, 0.1, 0.3), tried=True),
        Advice.from_gain("other_model", "Blend", "", Estimate(0.4, 0.3, 0.5), tried=True),
        replace(more_rows, follows_blend=True),
    )
    ax = draw(replace(get_result("diagnosis"), advice=advice), "steps")
    texts = [text.get_text() for text in ax.texts]
    assert texts[-2:] == ["The blend, and 4 times the data", "−50%"]


def test_every_category_of_a_segment_is_named_and_bold():
    names = tuple(f"neighborhood_{index}" for index in range(12))
    segment = Segment((Condition("site", names),), *[0.2] * 3, *[0.6] * 3, "noise", "")
    bins = FeatureBins("site", (*names, "quiet"), (None,) * 13, False)
    along = (BinnedComponents(bins, (10,) * 13, *[(1.0,) * 13] * 3),)
    result = replace(get_result("diagnosis"), segments=(segment,), along=along)
    texts = " ".join(text.get_text() for text in draw(result, "segments").texts)
    assert tuple(re.findall(r"neighborhood_\d+", texts)) == names
    weights = [label.get_fontweight() for label in draw(result, "along").get_yticklabels()]
    assert weights == ["bold"] * 12 + ["normal"]


def test_caption_compares_the_bins_with_the_overall_components():
    result = get_result("diagnosis")
    row = result.row(result.best).with_values(error=1.0, bias_sq=0.0, variance=0.2, noise=0.8)
    bins = FeatureBins("x", ("a", "b"), (None, None), False)

    def build_caption(bias_sq, noise):
        along = (BinnedComponents(bins, (30, 10), bias_sq, (0.2, 0.2), noise),)
        return build_views(replace(result, rows=(row,), along=along))["along"].caption

    assert "10% bias² (overall 0%)" in build_caption((0.0, 0.4), (0.8, 0.4))
    assert "overall" not in build_caption((0.0, 0.0), (0.8, 0.8))


@pytest.mark.parametrize(
    ("accuracy", "splitting", "expected"),
    [
        (554 / 569, "5 folds", "554 of 569 rows, or 97.4%."),
        (0.98, "5 folds, repeated 4 times", "repeats of the folds (the matrix shows the first)."),
        (0.98, "5 folds", "sample weights. The matrix counts each of its rows once."),
    ],
)
def test_confusion_caption_explains_another_accuracy(accuracy, splitting, expected):
    result = get_result("diagnosis")
    result = replace(
        result,
        rows=(result.row(result.best).with_values(accuracy=accuracy),),
        run=replace(result.run, splitting=splitting),
        agreement=Agreement("b", (), (), (), (), ("a", "b"), ((203, 9), (6, 351))),
    )
    assert build_views(result)["confusion"].caption.endswith(expected)


def test_the_scatter_of_any_candidate_is_its_out_of_fold_predictions():
    result = get_result("selection")
    label = result.rows[0].model
    actual = draw(result, "predicted", label).lines[0].get_xydata()
    expected = result.predictions(label)[["predicted", "actual"]].to_numpy()
    assert sorted(map(tuple, actual)) == sorted(map(tuple, expected))


@pytest.mark.parametrize("is_classification", [False, True])
def test_a_loaded_error_analysis_is_drawn_with_names_as_text(is_classification, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 3)), columns=SPECIAL_LABELS[:3])
    a, b, c = X.to_numpy().T
    X["kind"] = rng.choice(SPECIAL_LABELS[:4], 900)
    y = a**2 + 2 * b * c + rng.normal(size=900) * (1 + 3 * (X.kind == SPECIAL_LABELS[1]))
    if is_classification:
        y = np.where(y + 3 * b > 1, *SPECIAL_LABELS[:2])
    bv.diagnose(X, y, "linear", remedies=False, noise=0.01).save(tmp_path / "saved.json")
    result = bv.load(tmp_path / "saved.json")
    fit_views = {"calibration", "confusion"} if is_classification else {"fit"}
    assert fit_views | {"segments", "along", "missed"} <= set(build_views(result))
    assert SPECIAL_LABELS[1] in extract_svg_texts(result)
    widths = [bar.get_width() for bar in draw(result, "segments").containers[1]]
    assert widths == [segment.error_share for segment in result.segments]
