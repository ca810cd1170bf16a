"""Progress on standard error, shown once a call has lasted `DELAY_SECONDS`."""

import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from biasvar.utils.timing.deadline import NO_DEADLINE, Deadline

Progress = bool | Callable[[int, int], None] | None

DELAY_SECONDS = 1.5
REDRAW_SECONDS, LOG_SECONDS = 0.2, 10
BAR_WIDTH = 20


class ProgressMeter:
    """Shows the stage and the time left of one call, which may have several runs.

    It redraws one line in a terminal or notebook. Elsewhere it prints a line for each stage, and
    every `LOG_SECONDS`. A callable `progress` instead gets the block counts of each run.
    """

    def __init__(self, progress: Progress = None, deadline: Deadline = NO_DEADLINE) -> None:
        is_open = sys.stderr is not None and not getattr(sys.stderr, "closed", False)
        self._is_interactive = "ipykernel" in sys.modules or (is_open and sys.stderr.isatty())
        self._progress = self._is_interactive if progress is None else progress
        self._deadline = deadline
        self._start_time = self._weighted_start_time = deadline.clock()
        self._next_time = self._start_time + DELAY_SECONDS
        self._expected_end_time = math.inf
        self._title, self._line_width = "Fitting the models", 0
        # A stage's weight is its typical duration, in any unit.
        self._started_weight = self._total_weight = 0.0

    def expect_stages(self, total_weight: float) -> None:
        """Declare the total weight of the stages to come, so that the time left includes them."""
        self._started_weight, self._total_weight = 0.0, total_weight

    def start_stage(self, title: str, weight: float = 0.0) -> None:
        now = self._deadline.clock()
        if not self._started_weight:
            self._weighted_start_time = now
        self._title = title
        self._started_weight += weight
        self._next_time = min(self._next_time, max(now, self._start_time + DELAY_SECONDS))
        self._show_if_due(lambda: None)

    def update(
        self,
        done_count: int,
        total_count: int,
        estimate_seconds: Callable[[], float | None],
        remark: str = "",
    ) -> None:
        """Report a run's block counts. `estimate_seconds` returns its remaining time, if known."""
        if callable(self._progress):
            self._progress(done_count, total_count)
        self._show_if_due(estimate_seconds, remark)

    def clear_line(self) -> None:
        if self._line_width:
            _write("\r" + " " * self._line_width + "\r")
            self._line_width = 0

    def _show_if_due(self, estimate_seconds: Callable[[], float | None], remark: str = "") -> None:
        now = self._deadline.clock()
        if callable(self._progress) or not self._progress or now < self._next_time:
            return
        self._next_time = now + (REDRAW_SECONDS if self._is_interactive else LOG_SECONDS)
        if (run_seconds := estimate_seconds()) is not None:
            self._expected_end_time = now + run_seconds
            if later_weight := max(self._total_weight - self._started_weight, 0.0):
                seconds = self._expected_end_time - self._weighted_start_time
                self._expected_end_time += seconds * later_weight / (self._started_weight or 1)
        elapsed = now - self._start_time
        remaining = max(min(self._expected_end_time, self._deadline.end_time) - now, 1.0)
        status = f"{_format_duration(elapsed)} so far"
        if math.isfinite(remaining):
            status = f"about {_format_duration(remaining)} left"
        if self._is_interactive:
            bar = "#" * int(BAR_WIDTH * elapsed / (elapsed + remaining))
            line = f"[{bar:.<{BAR_WIDTH}}] {self._title}: {status}{remark}"
            _write(f"\r{line:<{self._line_width}}")
            self._line_width = len(line)
        else:
            _write(f"{self._title}: {status}{remark}\n")


def _format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _write(text: str) -> None:
    # A missing, closed or broken stream must not end the run.
    with suppress(AttributeError, OSError, ValueError):
        sys.stderr.flush()
        if id(sys.stderr) == id(sys.__stderr__):
            # Text left in the buffer of a broken stream would change the exit status.
            os.write(sys.stderr.fileno(), text.encode(errors="replace"))
        else:
            print(text, end="", file=sys.stderr, flush=True)
