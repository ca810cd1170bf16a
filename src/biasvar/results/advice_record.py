"""A remedy that a diagnosis recommends, or evaluated without a significant improvement."""

from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.breakdown_records import Time
from biasvar.results.formatting import format_numbers, format_percent
from biasvar.utils.errors import Note
from biasvar.utils.record import Record


class MetricEffect(Record):
    """A metric without and with a remedy, on the same rows, and the paired difference."""

    metric: str
    before: float
    after: float
    change: float
    change_low: float
    change_high: float

    def describe(self) -> str:
        before, after = format_numbers(self.before, self.after)
        return f"{self.metric} from {before} to {after}"


class RecentWindow(Record):
    """The `rows` with a time of `start` or later, which are about `fraction` of the table."""

    rows: int
    start: Time
    fraction: float


class Advice(Note):
    """A remedy. `gain` is the fraction of the best candidate's error that it removes, if known."""

    # The instruction in `message`, without its outcome.
    action: str | None
    # True if the gain was measured out of fold, and False if it is a forecast.
    tried: bool | None
    gain: float | None
    gain_low: float | None
    gain_high: float | None
    # Python code that defines `improved_model` from the user's unfitted `model`.
    snippet: str | None = None
    metrics: tuple[MetricEffect, ...] | None = None
    # The only rows to train on, if the remedy leaves out the earlier ones.
    window: RecentWindow | None = None
    # True if the gain from more rows adds to that of the blend, and not of the first remedy.
    follows_blend: bool | None = None

    def get_effect(self, metric: str | None) -> MetricEffect | None:
        return next((effect for effect in self.metrics or () if effect.metric == metric), None)

    @staticmethod
    def from_gain(
        code: str,
        action: str,
        message: str,
        gain: Estimate,
        *,
        tried: bool,
        snippet: str | None = None,
        metrics: tuple[MetricEffect, ...] = (),
        window: RecentWindow | None = None,
    ) -> Advice:
        return Advice(code, message, action, tried, *gain, snippet, metrics or None, window)

    @staticmethod
    def from_message(code: str, message: str) -> Advice:
        return Advice(code, message, None, False, None, None, None)


def format_gain(gain: Estimate) -> str:
    """Format `gain` as a percentage, followed by its confidence interval."""
    value, low, high = map(format_percent, gain)
    return value if low == high else f"{value} ({low} to {high})"
