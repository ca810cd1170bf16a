"""The time by which a call, or one of its stages, should end."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real

from biasvar.utils.errors import InputError

type Clock = Callable[[], float]

MIN_SECONDS = 1e-9  # Avoids a division by zero.


@dataclass(frozen=True, eq=False)
class Deadline:
    """A time on `clock`. Without a time limit it is infinite, and allows everything."""

    clock: Clock = time.perf_counter
    # These two describe the whole call.
    start_time: float = 0.0
    time_limit: float = math.inf
    end_time: float = math.inf
    # A sentence for each part of the work that was reduced or skipped. Stages share the list.
    reductions: list[str] = field(default_factory=list)

    @classmethod
    def from_time_limit(
        cls, time_limit: object, clock: Clock = time.perf_counter, start_time: float | None = None
    ) -> Deadline:
        """Validate the argument `time_limit`. It may be a `Deadline` that has started already."""
        if isinstance(time_limit, Deadline):
            return time_limit
        seconds = math.inf if time_limit is None else time_limit
        if isinstance(seconds, bool) or not isinstance(seconds, Real) or not float(seconds) > 0:
            raise InputError(f"time_limit must be a number of seconds above 0, not {time_limit!r}.")
        start_time = clock() if start_time is None else start_time
        return cls(clock, start_time, float(seconds), start_time + float(seconds))

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.end_time)

    @property
    def elapsed_seconds(self) -> float:
        return self.clock() - self.start_time

    @property
    def remaining_seconds(self) -> float:
        return max(self.end_time - self.clock(), 0.0)

    def allows(self, seconds: float) -> bool:
        """Return whether work that starts now and lasts `seconds` ends in time."""
        return self.clock() + seconds <= self.end_time

    def compute_load(self, seconds: float) -> float:
        """Return `seconds` as a fraction of the remaining time."""
        return seconds / max(self.remaining_seconds, MIN_SECONDS)

    def take_fraction(self, fraction: float) -> Deadline:
        """Return the deadline of a stage that gets this `fraction` of the remaining time."""
        end_time = self.clock() + fraction * self.remaining_seconds
        return replace(self, end_time=min(end_time, self.end_time))

    def reserve_seconds(self, seconds: float) -> Deadline:
        """Return a deadline that leaves `seconds` for later work."""
        return replace(self, end_time=self.end_time - seconds)

    def record_reduction(self, sentence: str) -> None:
        self.reductions.append(sentence)


NO_DEADLINE = Deadline()
