"""The learning curve of a table: its decomposition at several training sizes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from biasvar.data.splitters.subset_splitter import FIXED_LEVEL_COUNT, FOLD_LEVEL
from biasvar.evaluation.curve_sizes import validate_sizes
from biasvar.evaluation.decomposition.extrapolation import extrapolate_train_error
from biasvar.evaluation.decomposition.subset_decomposition import CURVE_LEVELS, SubsetDecomposition
from biasvar.evaluation.decomposition.subset_fitter import SubsetFitter
from biasvar.evaluation.prediction_store import PredictionStore
from biasvar.evaluation.result_rows import build_components_row
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.results.learning_curve_record import LearningCurveRecord
from biasvar.results.rows import LearningCurveRow
from biasvar.utils.errors import InputError, Note, format_list

MIN_DEFAULT_SIZE = 10


@dataclass(frozen=True)
class _CurveSizes:
    """A curve's sizes in ascending order, by how each is estimated."""

    # In rows. They need further fits.
    extra: tuple[int, ...]
    # The subset levels that the decomposition fits anyway.
    shared_levels: tuple[int, ...]
    # In rows, above the folds' training size.
    extrapolated: tuple[int, ...] = ()

    @property
    def subset_levels(self) -> list[int]:
        extra_levels = range(FIXED_LEVEL_COUNT, FIXED_LEVEL_COUNT + len(self.extra))
        return [*extra_levels, *self.shared_levels]

    def __len__(self) -> int:
        return len(self.extra) + len(self.shared_levels) + len(self.extrapolated)


def compute_table_curve(
    comparison: TableComparison, sizes: Iterable[float] | None, user_noise: float | None
) -> tuple[LearningCurveRecord, PredictionStore]:
    """Compute the curve on the folds of `decompose`, and return it with its predictions."""
    fitter = SubsetFitter.from_comparison(comparison, user_noise, for_learning_curve=True)
    fold_size = round(fitter.splitter.folds.n_train)
    max_size = len(comparison.data) if comparison.data.time is None else fold_size
    curve_sizes = _resolve_sizes(sizes, fold_size, max_size)
    fits = fitter.fit(extra_sizes=curve_sizes.extra)
    decomposition = SubsetDecomposition.from_fits(comparison, fits)
    return _build_record(decomposition, curve_sizes), decomposition.build_predictions()


def _resolve_sizes(sizes: Iterable[float] | None, fold_size: int, max_size: int) -> _CurveSizes:
    if sizes is None:
        extra = (size for size in (fold_size // 16, fold_size // 8) if size >= MIN_DEFAULT_SIZE)
        return _CurveSizes(tuple(extra), CURVE_LEVELS)
    row_counts = validate_sizes(sizes, fold_size)
    if row_counts[-1] > max_size:
        raise InputError(
            f"A size of {row_counts[-1]:,} is more than the {max_size:,} rows available for "
            "training. Use smaller sizes; the forecast covers larger ones."
        )
    return _CurveSizes(
        extra=tuple(size for size in row_counts if size < fold_size),
        shared_levels=(FOLD_LEVEL,) if fold_size in row_counts else (),
        extrapolated=tuple(size for size in row_counts if size > fold_size),
    )


def _build_rows(
    decomposition: SubsetDecomposition, label: str, sizes: _CurveSizes
) -> Iterator[LearningCurveRow]:
    yield from decomposition.build_curve(label, sizes.subset_levels)
    fits, candidate = decomposition.fits, decomposition.comparison.candidates[label]
    for size in sizes.extrapolated:
        components = decomposition.estimator.extrapolate_to_size(label, size)
        train_error = extrapolate_train_error(
            fits.level_train_errors[label], size / fits.folds.n_train
        )
        row = build_components_row(candidate, size, components)
        yield row.to_learning_curve_row(train_error)


def _build_record(decomposition: SubsetDecomposition, sizes: _CurveSizes) -> LearningCurveRecord:
    curves = {
        label: list(_build_rows(decomposition, label, sizes)) for label in decomposition.components
    }
    labels = [label for label, curve in curves.items() if curve]
    if not labels:
        raise InputError("No candidate could be fitted at these sizes. Use larger ones.")
    record = decomposition.build_record("learning_curve")
    notes = list(record.notes)
    if incomplete := [label for label, curve in curves.items() if len(curve) < len(sizes)]:
        message = f"{format_list(incomplete)}: the sizes too small to be fitted are left out."
        notes.append(Note("sizes_left_out", message))
    return LearningCurveRecord(
        loss=record.loss,
        rows=tuple(row for label in labels for row in curves[label]),
        notes=tuple(notes),
        run=record.run,
        baseline=record.baseline,
        forecast=tuple(entry for label in labels for entry in decomposition.forecast(label)),
        noise_source=record.noise_source,
    )
