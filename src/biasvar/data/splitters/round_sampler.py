"""Draw an independent training set from a `Problem` for each round of a simulation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from biasvar.data.problems.problem import Problem
from biasvar.utils.arrays import Array, Table
from biasvar.utils.seeds import make_rng

MAX_ROUNDS_PER_STREAM = 256
MAX_ROWS_PER_STREAM = 2**16


@dataclass(frozen=True, eq=False)
class RoundBatch:
    """The training sets of consecutive rounds. Arrays are stacked, and frames are in a list."""

    rounds: range
    X: Sequence[Table] | Array
    y: Array


@dataclass(eq=False)
class RoundSampler:
    """Draws rounds. Round `i` depends only on `seed` and `i`, and not on `n_rounds`."""

    problem: Problem
    n_train: int
    n_rounds: int
    seed: int
    _last: RoundBatch | None = field(default=None, repr=False)

    @property
    def rounds_per_stream(self) -> int:
        """The rounds that share one generator, since creating one costs more than a small fit."""
        return max(1, min(MAX_ROUNDS_PER_STREAM, MAX_ROWS_PER_STREAM // self.n_train))

    def split_rounds(self, max_round_count: int) -> list[range]:
        """Split the rounds into ranges of at most `max_round_count`, each within one stream."""
        streams = _split_range(range(self.n_rounds), self.rounds_per_stream)
        return [rounds for stream in streams for rounds in _split_range(stream, max_round_count)]

    def draw(self, rounds: range) -> RoundBatch:
        """Draw the training sets of `rounds`, which must lie within one stream."""
        batch = self._last
        if batch is None or rounds.start not in batch.rounds:
            batch = self._last = self._draw_stream(rounds.start // self.rounds_per_stream)
        selection = slice(rounds.start - batch.rounds.start, rounds.stop - batch.rounds.start)
        return RoundBatch(rounds, batch.X[selection], batch.y[selection])

    @cached_property
    def first(self) -> RoundBatch:
        """The first round. It is cached, as drawing it again would draw its whole stream."""
        return self.draw(range(1))

    def _draw_stream(self, index: int) -> RoundBatch:
        first = index * self.rounds_per_stream
        rounds = range(first, min(first + self.rounds_per_stream, self.n_rounds))
        x_rng, y_rng = make_rng(self.seed, "x", index), make_rng(self.seed, "noise", index)
        shape = (len(rounds), self.n_train)
        if self.problem.x_range is not None:
            X = self.problem.draw_x(x_rng, len(rounds) * self.n_train)
            y = self.problem.draw_y(y_rng, X)
            return RoundBatch(rounds, X.reshape(*shape, -1), y.reshape(shape))
        # A sampler may generate a design of size n, so it is called once per training set.
        tables = [self.problem.draw_x(x_rng, self.n_train) for _ in rounds]
        return RoundBatch(rounds, tables, np.array([self.problem.draw_y(y_rng, X) for X in tables]))

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "first"} | {"_last": None}


def _split_range(rounds: range, max_length: int) -> list[range]:
    return [rounds[start : start + max_length] for start in range(0, len(rounds), max_length)]
