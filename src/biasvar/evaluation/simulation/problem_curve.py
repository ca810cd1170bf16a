"""The learning curve of a known problem, simulated at each training size."""

from collections.abc import Iterable, Iterator, Mapping

from biasvar.evaluation.curve_sizes import FORECAST_FACTORS, validate_sizes
from biasvar.evaluation.outcomes import convert_log_to_notes
from biasvar.evaluation.simulation.pointwise_profile import build_instability_notes
from biasvar.evaluation.simulation.problem_comparison import ProblemComparison
from biasvar.fitting.jobs.round_accumulator import RoundComponents
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.learning_curve_record import LearningCurveRecord
from biasvar.results.rows import Forecast, LearningCurveRow
from biasvar.utils.errors import InputError, Note

DEFAULT_PROBLEM_SIZES = (25, 50, 100, 200)

# By training size, and then by the label of each candidate that could be fitted at it.
type ResultsBySize = Mapping[int, dict[str, RoundComponents]]


def compute_problem_curve(
    comparison: ProblemComparison, sizes: Iterable[float] | None, n_rounds: int
) -> LearningCurveRecord:
    """Simulate `n_rounds` training sets at each size, and at the forecast's sizes."""
    curve_sizes = validate_sizes(_get_default_sizes(comparison) if sizes is None else sizes)
    max_size = curve_sizes[-1]
    forecast_sizes = [factor * max_size for factor in FORECAST_FACTORS]
    all_sizes = [*curve_sizes, *forecast_sizes]
    results, log = comparison.run_rounds([comparison.build_sampler(n, n_rounds) for n in all_sizes])
    notes = convert_log_to_notes(log, any(results))
    by_size = dict(zip(all_sizes, results, strict=True))
    labels = [
        label
        for label in by_size[max_size]
        if all(label in by_size[size] for size in forecast_sizes)
    ]
    if not labels:
        raise InputError(f"No candidate could be fitted to {max_size:,} rows. Use larger sizes.")

    noise = comparison.noise
    for size in curve_sizes:
        unstable = build_instability_notes(by_size[size], n_rounds, noise.value)
        notes += [Note(note.code, f"At {size:,} rows: {note.message}") for note in unstable]
    splitting = f"{n_rounds:,} training sets of each size"
    return LearningCurveRecord(
        loss=comparison.candidates.loss.name,
        rows=tuple(
            _build_row(comparison, label, size, by_size[size][label])
            for label in labels
            for size in curve_sizes
            if label in by_size[size]
        ),
        notes=tuple(notes),
        run=comparison.build_run_record("learning_curve", splitting, log),
        baseline=comparison.baseline,
        forecast=tuple(
            entry for label in labels for entry in _build_forecast(label, by_size, max_size, noise)
        ),
        noise_source="truth",
    )


def _get_default_sizes(comparison: ProblemComparison) -> Iterable[int]:
    if design_size := comparison.problem.design_row_count:
        return [design_size * 2**doublings for doublings in range(4)]
    return DEFAULT_PROBLEM_SIZES


def _build_row(
    comparison: ProblemComparison, label: str, size: int, components: RoundComponents
) -> LearningCurveRow:
    row = comparison.build_row(label, size, components)
    return row.to_learning_curve_row(components.train_error)


def _build_forecast(
    label: str, by_size: ResultsBySize, size: int, noise: Estimate
) -> Iterator[Forecast]:
    current_error = by_size[size][label].excess.add(noise)
    for factor in FORECAST_FACTORS:
        error = by_size[factor * size][label].excess.add(noise)
        ratio = Estimate.from_exact(1.0)
        if current_error.value > 0:
            ratio = error.multiply(current_error.invert())
        yield Forecast(label, factor, *ratio, factor * size, *error)
