"""The baseline error: that of the best constant prediction."""

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import (
    DEFAULT_FOLD_COUNT,
    build_default_splitter,
    count_test_rows,
)
from biasvar.data.splitters.splits import FoldSplitter, LeaveOneOutSplitter, concatenate_rows
from biasvar.metrics.losses.base import Loss
from biasvar.utils.arrays import Floats, Ints


def compute_default_baseline(data: Dataset, loss: Loss, seed: int) -> float:
    """Compute the baseline error on all rows, or in a time series on the default folds."""
    if data.time is None:
        return _compute_in_sample_baseline(data, loss)
    return compute_baseline(data, loss, build_default_splitter(data, DEFAULT_FOLD_COUNT, seed))


def compute_baseline(
    data: Dataset, loss: Loss, splitter: FoldSplitter | LeaveOneOutSplitter
) -> float:
    """Compute the baseline error that is comparable with errors cross-validated by `splitter`.

    If `splitter` tests only some rows, the constant is fitted and tested on the same splits.
    """
    if data.time is None and count_test_rows(data, splitter) == len(data):
        return _compute_in_sample_baseline(data, loss)
    assert isinstance(splitter, FoldSplitter)
    losses = [
        compute_baseline_losses(data, loss, split.test, concatenate_rows(split.train))
        for split in splitter.splits
    ]
    test_rows = np.concatenate([split.test for split in splitter.splits])
    weights = None if data.weights is None else data.weights[test_rows]
    return float(np.average(np.concatenate(losses), weights=weights))


def compute_baseline_losses(
    data: Dataset, loss: Loss, test_rows: Ints | slice, train_rows: Ints | slice = slice(None)
) -> Floats:
    """Compute the losses on `test_rows` of the best constant for `train_rows`."""
    class_count = 1 if data.labels is None else len(data.labels)
    weights = None if data.weights is None else data.weights[train_rows]
    constant = loss.fit_constant(data.y[train_rows], weights, class_count)
    if data.labels is None:
        return loss.compute_losses(loss.prepare(constant), data.y[test_rows])
    loss_by_class = loss.compute_losses(constant, np.arange(class_count))
    test_classes = data.y[test_rows]
    losses = loss_by_class[test_classes]
    return np.asarray(losses)


def _compute_in_sample_baseline(data: Dataset, loss: Loss) -> float:
    return float(np.average(compute_baseline_losses(data, loss, slice(None)), weights=data.weights))
