"""The settings needed to repeat a run. They omit `n_jobs`, which changes no result."""

from collections.abc import Mapping

from biasvar.utils.record import Record
from biasvar.utils.version import get_versions


class GridInfo(Record):
    """One of several candidate grids in a run, with its labels from the simplest."""

    name: str
    parameter: str | None
    labels: tuple[str, ...]
    # The number of coefficients of each candidate, if they are curves.
    n_parameters: tuple[int, ...] | None = None


class RunInfo(Record, kw_only=True):
    # The name of the entry point, such as "diagnose".
    verb: str
    seed: int | None
    splitting: str
    # These two are set for a table.
    rows: int | None = None
    target: str | None = None
    # These two are set for a simulation.
    problem: str | None = None
    test_points: int | None = None
    classes: tuple[str | int | bool, ...] | None
    # For a single grid of one hyperparameter: its name, which end ("low" or "high") is simpler,
    # and the order of the labels if the values do not determine it.
    parameter: str | None
    simpler: str | None
    simplest_first: tuple[str, ...] | None = None
    # Set if several grids are compared, and at least one has several candidates.
    families: tuple[GridInfo, ...] | None = None
    # The names, for a single grid of several hyperparameters.
    parameters: tuple[str, ...] | None = None
    # The keys of the metrics in the rows, and their positive class in binary classification.
    metrics: tuple[str, ...] | None = None
    positive: str | int | bool | None = None
    engine: str
    engine_reason: str
    # Why a shortcut fell back to plain refitting, which changes no result.
    fallbacks: tuple[str, ...] | None = None
    versions: Mapping[str, str]
    # The columns that could be either a measurement or a row number.
    doubtful_columns: tuple[str, ...] | None = None
    command: str | None = None

    @staticmethod
    def from_settings(
        entry_point: str, seed: int | None, splitting: str, engine: str, engine_reason: str
    ) -> RunInfo:
        return RunInfo(
            verb=entry_point, seed=seed, splitting=splitting, classes=None, parameter=None,
            simpler=None, engine=engine, engine_reason=engine_reason, versions=get_versions(),
        )  # fmt: skip
