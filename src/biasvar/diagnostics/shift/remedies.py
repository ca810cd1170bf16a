"""The remedies for a shift, and their errors on held-out new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from biasvar.data.containers import count_columns, is_sparse, take_rows
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.splits import FoldSplitter, Partition, Split, concatenate_rows
from biasvar.diagnostics.shift.model_fits import DeployedModel
from biasvar.diagnostics.shift.tables import (
    ShiftTables,
    concatenate_tables,
    get_weights,
    stack_datasets,
)
from biasvar.evaluation.final_estimator.adapted_estimators import (
    AdaptedClassifier,
    AdaptedRegressor,
    Recalibration,
)
from biasvar.evaluation.final_estimator.final_fit import FinalFit
from biasvar.evaluation.final_estimator.repairs import Drop, Repair, apply_repairs
from biasvar.results.formatting import to_sentence_case
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.seeds import make_rng

# A remedy is evaluated with at most this many training values, but at least this many rows.
MAX_TRAINING_VALUES, MIN_LIMITED_ROWS = 8_000_000, 20_000
# Which rows a remedy refits the model to. With None it keeps the deployed model.
type Training = Literal["old", "both", "new"] | None


@dataclass(frozen=True, eq=False)
class ShiftRemedy:
    code: str
    # The instruction that follows those of `repairs`, in lower case.
    step: str = ""
    # Applied to the new rows. A `Drop` is applied to the old rows too.
    repairs: tuple[Repair, ...] = ()
    training: Training = None
    # Multiplies the old rows' weights.
    old_weights: Floats | None = None
    recalibrates: bool = False

    def describe(self, *, in_detail: bool) -> str:
        """Return the instruction. Unless `in_detail`, it only names the columns to repair."""
        details = [r for r in self.repairs if in_detail or isinstance(r, Drop)]
        steps = [*(repair.describe() for repair in details), self.step]
        if names := [repair.column for repair in self.repairs if repair not in details]:
            steps.insert(0, f"repair {names[0]}" if len(names) == 1 else "repair the inputs")
        *first, last = filter(None, steps)
        return to_sentence_case(f"{', '.join(first)}, and {last}" if first else last)

    def build_data(self, model: DeployedModel) -> Dataset:
        """Return the old rows and then the new ones, repaired, as the model's input."""
        old, new = model.tables.old, model.tables.new
        if self.old_weights is not None:
            old = replace(old, weights=get_weights(old) * self.old_weights)
        drops = [repair for repair in self.repairs if isinstance(repair, Drop)]
        frames = apply_repairs(old.X, drops), apply_repairs(new.X, self.repairs)
        return stack_datasets([old, new], model.to_input(concatenate_tables(frames)))

    def select_training_rows(self, tables: ShiftTables, new_rows: Ints) -> Ints:
        """Return the rows of `build_data` to fit, if `new_rows` are those that may be used."""
        old_rows, new_rows = np.arange(len(tables.old)), len(tables.old) + new_rows
        if self.training == "both":
            return np.concatenate([old_rows, new_rows])
        return new_rows if self.training == "new" else old_rows

    def fit_model(self, model: DeployedModel) -> Any:
        """Fit the remedied model to all the rows that it may use."""
        tables, comparison = model.tables, model.tables.comparison
        final_fit = FinalFit.from_comparison(comparison, comparison.candidates.grids[0])
        if self.training:
            rows = self.select_training_rows(tables, np.arange(len(tables.new)))
            final_fit = replace(final_fit, data=self.build_data(model).take_subset(rows))
        fitted = final_fit.fit_model()
        if not (self.repairs or self.recalibrates):
            return fitted
        recalibration = None
        if self.recalibrates:
            new = tables.new
            response, y = model.predict(apply_repairs(new.X, self.repairs)), new.y
            if new.labels is not None:  # the estimator orders its classes in another way
                order = [new.labels.tolist().index(label) for label in fitted.classes_.tolist()]
                response, y = response[:, order], np.argsort(order)[y]
            recalibration = Recalibration().fit(response, y, get_weights(new))
        adapter = AdaptedRegressor if tables.old.labels is None else AdaptedClassifier
        codec = tables.codec if self.repairs else None
        return adapter(clone(fitted), codec, self.repairs).attach_fit(fitted, recalibration)


NO_REMEDY, REPAIR = ShiftRemedy("none"), ShiftRemedy("repair")
RETRAIN = ShiftRemedy("retrain", "retrain on the old and new rows together", training="both")
RETRAIN_ON_NEW = ShiftRemedy("retrain_recent", "retrain on the new rows only", training="new")
RECALIBRATE = ShiftRemedy(
    "recalibrate", "recalibrate the predictions on the new rows", recalibrates=True
)


def evaluate_remedies(
    model: DeployedModel, remedies: Sequence[ShiftRemedy], folds: FoldSplitter
) -> dict[ShiftRemedy, Floats]:
    """Return each remedy's losses on the test rows of the new table's `folds`, sorted by row.

    A remedy on which the model fails is left out.
    """
    tables, loss = model.tables, model.tables.comparison.loss
    rows = np.sort(folds.test_indices)
    pairs = [(concatenate_rows(split.train), split.test) for split in folds.splits]
    data_by_key: dict[object, Dataset] = {}
    runs = {}
    for remedy in remedies:
        if remedy.training:
            key = remedy.repairs, remedy.old_weights is None
            data_by_key[key] = data_by_key.get(key) or remedy.build_data(model)
            splits = [
                Split(
                    (Partition(_limit_rows(tables, remedy.select_training_rows(tables, train))),),
                    len(tables.old) + test,
                )
                for train, test in ([(rows, rows)] if remedy.training == "old" else pairs)
            ]
            runs[f'The remedy "{remedy.code}"'] = remedy, (data_by_key[key], splits)
    refitted = model.predict_folds({name: run for name, (_, run) in runs.items()}, "remedies")
    responses = {runs[name][0]: predictions.response for name, predictions in refitted.items()}

    for remedy in remedies:
        if remedy.recalibrates:
            response = model.predict(apply_repairs(tables.new.X, remedy.repairs))
            responses[remedy] = _cross_fit_recalibration(response, tables.new, pairs)[rows]
        elif not remedy.training:
            X = apply_repairs(take_rows(tables.new.X, rows), remedy.repairs)
            responses[remedy] = model.predict(X)
    return {
        remedy: loss.compute_losses(loss.prepare(responses[remedy]), tables.new.y[rows])
        for remedy in remedies
        if remedy in responses
    }


def _limit_rows(tables: ShiftTables, rows: Ints) -> Ints:
    """Subsample a training set of a very large table, which understates the gain a little."""
    column_count = 1 if is_sparse(tables.old.X) else count_columns(tables.old.X)
    max_count = max(MAX_TRAINING_VALUES // column_count, MIN_LIMITED_ROWS)
    return np.sort(make_rng(tables.comparison.seed, "remedy rows").permutation(rows)[:max_count])


def _cross_fit_recalibration(
    response: Floats, new: Dataset, pairs: Sequence[tuple[Ints, Ints]]
) -> Floats:
    corrected, weights = response.copy(), get_weights(new)
    for train, test in pairs:
        recalibration = Recalibration().fit(response[train], new.y[train], weights[train])
        corrected[test] = recalibration.transform(response[test])
    return corrected
