"""The library's polynomial engine and round accumulator, applied to the labs' plain arrays."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from biasvar.data.containers import as_column
from biasvar.data.dataset import Sample
from biasvar.data.splitters.round_sampler import RoundBatch
from biasvar.data.target import as_finite_numbers
from biasvar.evaluation.simulation.pointwise_profile import PLOTTED_ROUND_COUNT
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.curves.least_squares import NestedLeastSquares
from biasvar.fitting.jobs.round_accumulator import RoundAccumulator, RoundComponents
from biasvar.metrics.losses import SQUARED
from biasvar.metrics.stats.moments import Summary
from biasvar.models.curves.polynomials import polynomials
from biasvar.results.run_info import RunInfo
from biasvar.utils.arrays import Floats, raise_mmap_threshold
from biasvar.utils.errors import InputError

ROUNDS_PER_BLOCK = 256
# A conclusion calls an error higher than another only if their ratio exceeds this.
MAX_SIMILAR_RATIO = 1.05


def check_x_y(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    x = as_finite_numbers(as_column(x, "x"), "x")
    return x, as_finite_numbers(as_column(y, "y", len(x)), "y")


def build_engine(degrees: Iterable[int]) -> NestedLeastSquares:
    return NestedLeastSquares(polynomials(degrees), OutputSpec(), 1)


def require_success(log: BlockLog) -> None:
    """Raise `InputError` for the first failed fit in `log`, if any."""
    for label, cause in log.failures.items():
        raise InputError(f"{label} failed {cause}")


def simulate_degrees(
    degrees: Iterable[int],
    draw_rounds: Callable[[range], Iterable[Floats]],
    truth: Sample,
    n_rounds: int,
) -> dict[int, RoundComponents]:
    """Compute the components of each degree, with the textbook's uncorrected estimators.

    `draw_rounds(rounds)` returns x and y, each of shape (len(rounds), n_train).
    """
    engine = build_engine(degrees)
    log = BlockLog()
    accumulator = RoundAccumulator(SQUARED, truth.y, n_rounds, PLOTTED_ROUND_COUNT)
    predict = engine.make_batch_predictor(truth.X[:, None])
    raise_mmap_threshold()

    def summarize_block(start: int) -> Summary:
        rounds = range(start, min(start + ROUNDS_PER_BLOCK, n_rounds))
        x, y = draw_rounds(rounds)
        with np.errstate(all="ignore"):
            fits = predict(RoundBatch(rounds, x[..., None], y), log)
        require_success(log)
        training = {"train_error": fits.squared_train_errors.sum(axis=0)}
        return {**accumulator.update(rounds, fits.compute_predictions()), **training}

    summary = reduce(accumulator.merge, map(summarize_block, range(0, n_rounds, ROUNDS_PER_BLOCK)))
    components = accumulator.finish(summary, corrected=False)
    return dict(zip(engine.grid.values, components, strict=True))


def build_run_info(splitting: str, seed: int, parameter: str | None = None) -> RunInfo:
    run = RunInfo.from_settings(
        "lab", seed, splitting, "least squares", "the lab's own definitions"
    )
    return replace(run, parameter=parameter, simpler="low")
