"""Metrics that compare rows do so within one fold's model."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    get_note_codes,
    get_note_text,
)
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    TimeSeriesSplit,
    cross_val_score,
)

import biasvar as bv
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import resolve_splitter
from biasvar.data.splitters.merged_folds import merge_folds
from biasvar.data.splitters.splits import concatenate_rows
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.scorers.builtin_metrics import CLASSIFICATION_METRICS
from biasvar.metrics.scorers.within_folds import measure_within_folds

pytestmark = pytest.mark.usefixtures("small_diagnosis")

RNG = np.random.default_rng(5)
TIME, X = np.arange(300), RNG.normal(size=(300, 1))
LATENT = X[:, 0] + RNG.logistic(size=300) + np.linspace(2, -2, 300)
Y = 1 * (LATENT > 0)
MODELS = {"constant": DummyClassifier(), "useful": LogisticRegression()}


def compute_gini(actual, score):
    ranks, positives = stats.rankdata(score), actual.sum()
    return 2 * (ranks[actual == 1].mean() - (positives + 1) / 2) / (len(actual) - positives) - 1


def compute_fold_mean(scoring, y=Y, cv=None, **options):
    cv = cv or TimeSeriesSplit(5)
    return cross_val_score(LogisticRegression(), X, y, cv=cv, scoring=scoring, **options).mean()


def test_drifting_base_rate_gives_the_mean_over_folds():
    names = ["roc_auc", "average_precision", "balanced_accuracy"]
    result = bv.cross_validate(MODELS, X, Y, time=TIME, metrics=[*names, compute_gini], n_jobs=1)
    constant, useful = result.rows
    assert constant.roc_auc == constant.balanced_accuracy == 0.5
    assert constant.compute_gini == pytest.approx(0)
    assert constant.average_precision == pytest.approx(Y[50:].mean())
    assert [useful[name] for name in names] == pytest.approx([*map(compute_fold_mean, names)])
    assert useful.compute_gini == pytest.approx(2 * useful.roc_auc - 1)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_single_pass_equals_a_loop_over_folds(name):
    y, scores, metric = 1 * (LATENT > 3), np.round(np.c_[-X, X], 1), CLASSIFICATION_METRICS[name]
    # Weights that fall by 20 orders of magnitude, and a fold of one class.
    weights, folds = 10.0 ** (-TIME // 15), np.where((TIME > 280) & (y == 0), 9, TIME // 40 % 3)
    rows = replace(
        PredictionSet.from_arrays(y, y, labels=[0, 1], weights=weights),
        y_score=scores,
        fold_ids=folds,
    )
    looped = replace(
        metric,
        averages_folds=False,
        measure=lambda fold: metric.measure(replace(fold, fold_ids=0 * fold.y_true)),
    )
    actual, expected = metric.measure(rows), measure_within_folds(looped, rows)
    assert (actual.value, actual.fold_count) == pytest.approx((expected.value, 3))
    np.testing.assert_allclose(actual.influence, expected.influence, atol=1e-9)


def test_diagnosis_and_outer_folds_rank_within_folds():
    diagnosis = bv.diagnose(X, Y, MODELS, time=TIME, remedies=False, noise=0.1, n_jobs=1)
    selection = bv.select(MODELS, X, Y, 2, by="roc_auc", outer_cv=5, time=TIME, n_jobs=1)
    expected = compute_fold_mean("roc_auc")
    assert diagnosis.row("constant").roc_auc == 0.5
    assert diagnosis.row("useful").roc_auc == pytest.approx(expected)
    assert selection.outer.choices == ("useful",) * 5
    assert selection.outer.roc_auc == pytest.approx(expected)


def test_multiclass_constant_scores_one_half():
    y = np.digitize(LATENT, [-0.7, 0.7])
    constant, useful = bv.cross_validate(MODELS, X, y, time=TIME, metrics="roc_auc").rows
    assert constant.roc_auc == 0.5
    assert useful.roc_auc == pytest.approx(compute_fold_mean("roc_auc_ovr", y))


def test_regression_correlation_is_a_mean_over_folds():
    def compute_correlation(actual, predicted):
        return np.corrcoef(actual, predicted)[0, 1]

    model, scorer = LinearRegression(), metrics.make_scorer(compute_correlation)
    [row] = bv.cross_validate(model, X, LATENT, KFold(5), metrics=compute_correlation).rows
    expected = cross_val_score(model, X, LATENT, cv=KFold(5), scoring=scorer).mean()
    assert row.compute_correlation == pytest.approx(expected)


def test_large_groups_left_out_keep_their_folds():
    groups = TIME // 60
    result = bv.cross_validate(LogisticRegression(), X, Y, "loo", groups=groups)
    expected = compute_fold_mean("roc_auc", cv=LeaveOneGroupOut(), groups=groups)
    assert result.rows[0].roc_auc == pytest.approx(expected)
    assert "within_groups" in get_note_codes(result)
    assert result.rows[0].roc_auc_high - result.rows[0].roc_auc_low > 0.1


@pytest.mark.parametrize("group_size", [None, 10])
def test_single_rows_and_one_class_groups_are_merged(group_size):
    row_count = 40 if group_size is None else 200
    y = np.arange(row_count) // (group_size or 1) % 2
    # Evenly spaced quantiles of two unit normals, 1 apart, whose AUC is Φ(1/√2).
    quantiles = stats.norm.ppf((np.arange(row_count // 2) + 0.5) / (row_count // 2))
    x = np.empty(row_count)
    for label in (0, 1):
        x[y == label] = np.random.default_rng(label).permutation(quantiles) + label
    groups = group_size and np.arange(row_count) // group_size
    result = bv.cross_validate(MODELS, x, y, "loo", groups=groups, n_jobs=1)
    assert result.row("constant").roc_auc == 0.5
    expected, tolerance = stats.norm.cdf(0.5**0.5), row_count**-0.5 / 2
    assert result.row("useful").roc_auc == pytest.approx(expected, abs=tolerance)
    assert "merged into 5 folds" in get_note_text(result, "merged_folds")


def test_outer_folds_of_single_rows_are_merged():
    result = bv.select(DummyClassifier(), X[:12], TIME[:12] % 2, 2, outer_cv=12, n_jobs=1)
    assert result.outer.roc_auc == 0.5


def test_merged_folds_keep_the_order_and_gap_of_a_splitter():
    data = Dataset(X, Y, labels=np.arange(2))
    merged = merge_folds(
        data, resolve_splitter(TimeSeriesSplit(100, test_size=2, gap=7), data, 0), 0
    )
    assert np.concatenate([split.test for split in merged.splits]).tolist() == [*range(100, 300)]
    assert [split.test.min() - concatenate_rows(split.train).max() for split in merged.splits] == [
        8
    ] * 5


def test_fold_with_one_class_is_skipped():
    y = np.where(TIME < 250, Y, 0)
    result = bv.cross_validate(LogisticRegression(), X, y, time=TIME)
    expected = compute_fold_mean("roc_auc", y, [*TimeSeriesSplit(5).split(X)][:4])
    assert result.rows[0].roc_auc == pytest.approx(expected)
    assert "4 of the 5 folds" in get_note_text(result, "skipped_folds")


def test_auc_is_undefined_if_no_test_set_can_hold_two_classes(tmp_path):
    y = np.where(TIME < 50, Y, 0)
    result = bv.cross_validate(LogisticRegression(), X, y, time=TIME)
    result.save(tmp_path / "result.json")
    assert np.isnan(result.rows[0].roc_auc)
    assert "roc_auc" in get_note_text(bv.load(tmp_path / "result.json"), "undefined_metric")
    with pytest.raises(bv.InputError, match="undefined for every candidate"):
        bv.select(MODELS, X, y, by="roc_auc", time=TIME)
