"""The options common to all entry points. CLI flags and checkpoint identity derive from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from biasvar.utils.checks import check_choice, check_integer
from biasvar.utils.errors import InputError
from biasvar.utils.timing.deadline import NO_DEADLINE, Deadline
from biasvar.utils.timing.progress import Progress, ProgressMeter

HelpSection = Literal["Models", "Columns", "Running"]


@dataclass(frozen=True)
class OptionSpec:
    help: str
    # The flag's type, and its section in --help. In "Columns", a string is a column name.
    cli_type: object
    section: HelpSection
    # The flag's name, or "" if it is the field's name.
    flag: str
    changes_result: bool


def _make_option[T](
    default: T,
    help: str,
    cli_type: object,
    section: HelpSection,
    flag: str = "",
    changes_result: bool = True,
) -> T:
    spec = OptionSpec(help, cli_type, section, flag, changes_result)
    return field(default=default, metadata={"spec": spec})


@dataclass(frozen=True, eq=False)
class Options:
    # fmt: off
    loss: str | None = _make_option(
        None, "By default, squared for regression and brier for classification.", str, "Models")
    task: str | None = _make_option(
        None, "By default, regression for a numeric target with over two values, and otherwise "
        "classification.", Literal["regression", "classification"], "Columns")
    groups: object = _make_option(
        None, "Rows that share a value in this column are never on both sides of a split.",
        str, "Columns")
    time: object = _make_option(
        None, "Train only on rows that are earlier in this column.", str, "Columns")
    gap: object = _make_option(
        None, "With --time, the gap between training and test rows: a number of distinct times, or "
        "a duration such as 7D.", int | str, "Columns")
    sample_weight: object = _make_option(None, "The column of row weights.", str, "Columns")
    sigma: object = _make_option(
        None, "Each row's standard deviation: a column, a number, or the word replicates.",
        str, "Columns")
    seed: int = _make_option(
        0, "The same seed gives the same numbers, on any number of workers.", int, "Running")
    n_jobs: int | None = _make_option(
        None, "The maximum number of cores. By default all, if the run is long enough to benefit.",
        int, "Running", changes_result=False)
    engine: str = _make_option(
        "auto", "refit fits every candidate on its own, without shortcuts.",
        Literal["auto", "refit"], "Running")
    checkpoint: str | PathLike[str] | None = _make_option(
        None, "Save finished work in this directory. The same command resumes from it.",
        Path, "Running", changes_result=False)
    client: object = _make_option(
        None, "Run on the Dask cluster at this address.",
        str, "Running", flag="scheduler", changes_result=False)
    progress: Progress = _make_option(
        None, "Show no progress.", bool, "Running", flag="quiet", changes_result=False)
    # fmt: on
    # Not an option: it shows `progress` for all the runs of one call.
    meter: ProgressMeter = field(default_factory=lambda: ProgressMeter(False))

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", check_integer(self.seed, "seed", 0))
        check_choice(self.engine, "engine", ("auto", "refit"))
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be a count, or -1 for all cores, not {self.n_jobs!r}.")

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], deadline: Deadline = NO_DEADLINE) -> Self:
        """Build from an entry point's `locals()`, ignoring the names that are not options."""
        values = {name: arguments[name] for name in OPTION_SPECS if name in arguments}
        return cls(**values, meter=ProgressMeter(values.get("progress"), deadline))

    def get_result_options(self) -> dict[str, object]:
        """Return the options that affect results, and so identify a checkpoint."""
        return {
            name: getattr(self, name) for name in OPTION_SPECS if OPTION_SPECS[name].changes_result
        }


OPTION_SPECS: dict[str, OptionSpec] = {
    f.name: f.metadata["spec"] for f in fields(Options) if f.metadata
}
