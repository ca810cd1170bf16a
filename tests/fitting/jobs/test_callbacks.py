"""Per-fit callbacks see every fitted model, and their arrays equal those of plain refitting."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from slow_models import require_workers

from biasvar.data.splitters.fold_splitter import resolve_splitter
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.splits import concatenate_rows
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.execution.runner import Runner
from biasvar.fitting.jobs.callbacks import TrainErrorCallback
from biasvar.fitting.jobs.fold_job import FoldJob, LeaveOneOutJob
from biasvar.fitting.jobs.out_of_fold import NO_RETENTION
from biasvar.fitting.jobs.shared_subset_job import SharedSubsetJob
from biasvar.utils.options import Options

X, X_NEW = np.random.default_rng(0).normal(size=(2, 40, 2))
Y = X[:, 0] + X[:, 1] ** 2


@dataclass
class PredictNewTable:
    X_new: np.ndarray

    def __call__(self, split):
        return {"new": split.fit.predict(self.X_new)[..., None], "tested": split.test_indices}


def build_job(kind, X_new=X_NEW):
    """Return a job with two callbacks, and the training rows of its fits in block order."""
    comparison = TableComparison.from_table(Ridge(), X, Y, Options())
    data, loss, [engine] = comparison.data, comparison.loss, comparison.candidates.engines
    callbacks = [PredictNewTable(X_new), TrainErrorCallback("train", loss)]
    if kind == "loo":
        job = LeaveOneOutJob(engine, data, loss, 0, NO_RETENTION, callbacks)
        return job, [np.delete(np.arange(len(X)), row) for row in range(len(X))]
    if kind == "folds":
        folds = resolve_splitter(4, data, 0)
        job = FoldJob(engine, data, loss, 0, folds, NO_RETENTION, callbacks)
        return job, [concatenate_rows(split.train) for split in folds.splits]
    splitter = SharedSubsetSplitter.from_dataset(data, 0, 1)
    job = SharedSubsetJob(engine, splitter, loss, 0, callbacks)
    return job, [concatenate_rows(training) for training in splitter.training_sets]


def run_and_compare(kind, X_new=X_NEW, **options):
    """Check the callbacks' arrays against refitting, and return the codes of the run's notes."""
    job, train_indices = build_job(kind, X_new)
    [result] = Runner(Options(**options)).run([job], "main", dict)
    predictions, train_errors, tested = (
        job.get_callback_array(result.summary, name) for name in ("new", "train", "tested")
    )
    assert predictions.shape == (1, len(X_new), len(train_indices))
    assert set(tested) == set(range(len(X)))
    for index, rows in enumerate(train_indices):
        model = Ridge().fit(X[rows], Y[rows])
        np.testing.assert_allclose(predictions[0, :, index], model.predict(X_new))
        expected_error = np.mean((model.predict(X[rows]) - Y[rows]) ** 2)
        assert train_errors[0, index] == pytest.approx(expected_error)
    return {note.code for note in result.log.notes}


@pytest.mark.parametrize("kind", ["folds", "loo", "shared_subsets"])
def test_callback_arrays_equal_refitting(kind):
    run_and_compare(kind, n_jobs=1)


@pytest.mark.xdist_group("payload")
def test_callbacks_run_on_workers():
    with require_workers():
        assert run_and_compare("shared_subsets", n_jobs=2) == set()


def test_checkpoint_restores_arrays_until_the_callback_changes(tmp_path):
    options = {"n_jobs": 1, "checkpoint": tmp_path}
    assert run_and_compare("folds", **options) == set()
    assert run_and_compare("folds", **options) == {"resumed"}
    assert run_and_compare("folds", X_NEW + 1, **options) == {"redone"}
