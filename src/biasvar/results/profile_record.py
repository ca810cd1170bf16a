"""The fits and error components at each test point of a simulation with one or two features."""

from collections.abc import Mapping

from biasvar.utils.arrays import Array, Floats
from biasvar.utils.record import Record


class ComponentTotals(Record):
    """The components, averaged over the test points."""

    bias_sq: float
    variance: float
    noise: float

    @property
    def total(self) -> float:
        return float(sum(self.values()))


class ModelProfile(Record):
    """One candidate's central prediction, bias² and variance at each test point."""

    central: Floats
    bias_sq: Floats
    variance: Floats
    # The predictions of the first few rounds.
    fits: Floats
    parts: ComponentTotals
    # The upper confidence bound of bias², if its interval includes 0.
    bias_sq_below: float | None = None


class Points(Record):
    x: Floats
    y: Array


class Profile(Record):
    columns: tuple[str, ...]
    x: Floats
    truth: Floats
    noise: Floats
    # One training set.
    sample: Points
    models: Mapping[str, ModelProfile]
