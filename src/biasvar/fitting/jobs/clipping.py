"""Notes for scores that depend on the floor to which a loss clips predictions."""

import numpy as np

from biasvar.fitting.engines.base import Engine
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.losses.deviance import FLOOR_FRACTION
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import Note

# A class whose true probability is lower is treated as never occurring.
MIN_CLASS_PROBABILITY = 1e-3


def build_clipping_note(loss: Loss, prefix: str = "") -> Note:
    if loss.needs_positive:
        message = (
            f"{prefix}Some predictions were 0 or less, which the {loss.title} cannot score. They "
            f"count as {FLOOR_FRACTION:g} of the target's mean, and the error depends on that "
            "floor. Use a model with a log link."
        )
        return Note("clipped", message)
    message = (
        f"{prefix}A class that occurs was given a probability below {loss.min_probability:g}, and "
        f"was scored at that floor. The {loss.title} depends on the floor; the Brier loss needs "
        "none."
    )
    return Note("clipped", message)


def report_clipping(values: Floats, loss: Loss, engine: Engine, log: BlockLog) -> None:
    """Add a note for each candidate that has a clipped value.

    `values` has a row per candidate: its predictions, or its probabilities of observed classes.
    """
    is_clipped = values <= 0 if loss.needs_positive else values < loss.min_probability
    for candidate_index in np.flatnonzero(is_clipped.any(axis=1)):
        log.add_note(build_clipping_note(loss), engine.grid.labels[candidate_index])
