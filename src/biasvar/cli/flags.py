"""The groups of flags that commands share. A field's docstring is its text in `--help`."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from biasvar.cli import parsing
from biasvar.cli.output import DEFAULT_OUTPUT_FLAGS, OutputFlags
from biasvar.data.sigma import FROM_REPLICATES
from biasvar.metrics.losses import LOSSES
from biasvar.models.curves.base import CurveGrid
from biasvar.models.curves.law_spec import list_declared_names
from biasvar.models.curves.laws import LawGrid, law
from biasvar.models.curves.polynomials import polynomials
from biasvar.models.curves.splines import splines
from biasvar.models.model_resolution import vary
from biasvar.utils.errors import InputError
from biasvar.utils.option_syntax import quote_list_item
from biasvar.utils.options import OPTION_SPECS, Options

Repeatable = Annotated[tuple[str, ...], Parameter(show_default=False)]
# The shared options that `diagnose_shift` does not take.
SHIFT_OMITTED_OPTIONS = ("gap", "sigma", "engine", "checkpoint", "client")


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class ReadingFlags:
    sheet: str | None = None
    "The workbook's sheet, by name or by number from 1."
    encoding: str | None = None
    "The text's encoding, if not UTF-8, UTF-16 or cp1252."
    delimiter: str | None = None
    "The column delimiter: a character, tab or space."
    decimal: Literal[".", ","] | None = None
    "The decimal mark."
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    "The order of day, month and year."
    header_row: parsing.Integer | None = None
    "The line of the column names, from 1."
    missing: Annotated[Repeatable, Parameter(allow_leading_hyphen=True)] = ()
    "An additional value that means missing. May be repeated."


@Parameter(name="*", group="Models")
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    degrees: str | None = None
    "Least-squares polynomials of these degrees: 1-10, or 1,3,5."
    no_intercept: bool = False
    "Make those polynomials pass through the origin."
    min_norm: bool = False
    "Let those polynomials have more terms than rows, as in double descent."
    splines: str | None = None
    "Cubic splines with these degrees of freedom: 4-12."
    law: Repeatable = ()
    """exponential, exponential2, power, michaelis_menten, logistic4, logistic5, sigmoid, gaussian,
    or your own as module:function, with any starting values after it: mine.py:decay=2,0.5. May be
    repeated."""
    fix: Repeatable = ()
    "Hold a parameter constant in each law that has it: bottom=0. May be repeated."
    model: Repeatable = ()
    """baseline, linear, ridge, neighbours, tree, forest, boosting, blend, or your own as
    module:object. May be repeated."""
    vary: Repeatable = ()
    "Compare values of a hyperparameter: max_depth=2,4,8. Repeat it for a grid search."

    @property
    def names(self) -> list[str]:
        return [name.strip() for text in self.model for name in text.split(",")]

    @property
    def has_curves(self) -> bool:
        return bool(self.degrees or self.splines or self.law)

    def build_models(self) -> object:
        """Return the `models` argument of an entry point, or None if no flag names a model."""
        models = {
            name: parsing.import_object(name, keep_function=True) if ":" in name else name
            for name in self.names
        }
        if curves := self._build_curves():
            if self.vary:
                raise InputError("--vary goes with one --model, and not with curves.")
            if models:
                return {grid.default_name: grid for grid in curves} | models
            return curves[0] if len(curves) == 1 else curves
        if self.vary:
            return self._build_hyperparameter_grid(list(models.values()))
        return next(iter(models.values())) if len(models) == 1 else models or None

    def _build_hyperparameter_grid(self, models: list[object]) -> object:
        assignments = [text.partition("=") for text in self.vary]
        if len(models) != 1 or not all(values for *_, values in assignments):
            raise InputError("--vary needs one model, as in --model tree --vary max_depth=2,4.")
        grid: dict[str, Any] = {
            name.strip(): parsing.parse_values(values) for name, _, values in assignments
        }
        if len(grid) < len(assignments):
            raise InputError("--vary names a hyperparameter twice. List all its values in one.")
        return vary(models[0], **grid)

    def _build_curves(self) -> list[CurveGrid]:
        grids: list[CurveGrid] = []
        if self.degrees is not None:
            degrees = parsing.parse_integer_ranges(self.degrees, "--degrees")
            grids.append(
                polynomials(degrees, intercept=not self.no_intercept, min_norm=self.min_norm)
            )
        elif self.no_intercept or self.min_norm:
            raise InputError(
                "--no-intercept and --min-norm are for polynomials. Give --degrees too."
            )
        if self.splines is not None:
            grids.append(splines(parsing.parse_integer_ranges(self.splines, "--splines")))
        if self.fix and not self.law:
            raise InputError("--fix is for laws. Give --law too.")
        laws = [arguments for text in self.law for arguments in _parse_laws(text)]
        return grids + _build_laws(laws, _parse_fixed(self.fix))


def _parse_laws(text: str) -> list[dict[str, Any]]:
    """Return the arguments of `law` for each law in `text`."""
    name, _, p0_text = text.partition("=")
    if ":" not in name and not p0_text:
        return [{"f": law_name} for law_name in name.split(",")]
    f: Any = parsing.import_object(name.strip(), call=False) if ":" in name else name
    if isinstance(f, LawGrid) and not p0_text:
        return [f.spec.to_arguments()]
    return [{"f": f, "p0": parsing.parse_values(p0_text) or None}]


def _parse_fixed(texts: Collection[str]) -> dict[str, float]:
    fixed = {}
    for assignment in (item for text in texts for item in text.split(",")):
        name, _, value = map(str.strip, assignment.partition("="))
        if name in fixed:
            raise InputError(f"--fix names {name} twice. Give it one value.")
        try:
            fixed[name] = float(value)
        except ValueError:
            raise InputError(
                f"--fix needs a name and a number, as in bottom=0, not {assignment!r}."
            ) from None
    return fixed


def _build_laws(laws: list[dict[str, Any]], fixed: dict[str, float]) -> list[CurveGrid]:
    """Fix each parameter in the laws that declare it. If none does, `law` reports the name."""
    declared = [list_declared_names(arguments["f"]) for arguments in laws]
    undeclared = fixed.keys() - set().union(*declared)
    grids: list[CurveGrid] = []
    for arguments, names in zip(laws, declared, strict=True):
        values = {name: value for name, value in fixed.items() if name in {*names, *undeclared}}
        grids.append(law(**arguments | {"fixed": arguments.get("fixed", {}) | values}))
    return grids


def _add_option_flags[T](
    *sections: str, omit: Collection[str] = ()
) -> Callable[[type[T]], type[T]]:
    """Return a class decorator that adds a flag for each shared option in these help sections."""

    def add(cls: type[T]) -> type[T]:
        for name, spec in OPTION_SPECS.items():
            if spec.section in sections and name not in omit:
                flag = spec.flag or name
                default = getattr(Options, name)
                # `utils.options` cannot import the losses, which are in a higher layer.
                value_type = Literal[*LOSSES] if name == "loss" else spec.cli_type
                parameter = Parameter(help=spec.help, group=spec.section)
                cls.__annotations__[flag] = Annotated[
                    parsing.Integer if value_type is int else value_type, parameter
                ]
                setattr(cls, flag, bool(default) if value_type is bool else default)
        return dataclass(frozen=True, kw_only=True)(cls)

    return add


@Parameter(name="*")
@_add_option_flags("Columns")
class RowFlags:
    def get_column_names(self) -> dict[str, str]:
        """Return the value of each option that names a column."""
        values = {
            option: name for option, name in self.get_values().items() if isinstance(name, str)
        }
        if values.get("sigma") == FROM_REPLICATES:
            del values["sigma"]
        return {
            option: name for option, name in values.items() if OPTION_SPECS[option].cli_type is str
        }

    def get_values(self) -> dict[str, Any]:
        values = dict(vars(self))
        with suppress(TypeError, ValueError):
            values["sigma"] = float(values["sigma"])
        return values


@Parameter(name="*")
@_add_option_flags("Models", "Running")
class RunFlags:
    def to_keywords(self) -> dict[str, Any]:
        values = vars(self) | {"quiet": not vars(self)["quiet"]}  # --quiet negates `progress`
        names = {spec.flag or name: name for name, spec in OPTION_SPECS.items()}
        return {names[flag]: value for flag, value in values.items()}


@dataclass(frozen=True, kw_only=True)
class FeatureFlags:
    target: str
    "The column to predict."
    features: Repeatable = ()
    "Use only these columns as features: A,B. May be repeated."
    exclude: Repeatable = ()
    "Leave out these columns: A,B. May be repeated."


@Parameter(name="*", group="Columns")
@dataclass(frozen=True, kw_only=True)
class TableFlags(FeatureFlags):
    """All the flags of a command that reads a table."""

    predictions: Annotated[Path | None, Parameter(group="Output")] = None
    "Write each row, with the best model's out-of-fold prediction, to this .csv file."
    rows: RowFlags = RowFlags()
    models: ModelFlags = ModelFlags()
    reading: ReadingFlags = ReadingFlags()
    running: RunFlags = RunFlags()
    output: OutputFlags = DEFAULT_OUTPUT_FLAGS

    def exclude_features(self, names: Collection[str]) -> TableFlags:
        """Return the flags that also leave out the features `names`."""
        if features := parsing.parse_column_names(self.features):
            retained = (quote_list_item(name) for name in features if name not in names)
            return replace(self, features=tuple(retained))
        return replace(self, exclude=(*self.exclude, *map(quote_list_item, names)))


@Parameter(name="*")
@_add_option_flags("Columns", omit=SHIFT_OMITTED_OPTIONS)
class ShiftRowFlags:
    pass


@Parameter(name="*")
@_add_option_flags("Models", "Running", omit=SHIFT_OMITTED_OPTIONS)
class ShiftRunFlags:
    pass


@Parameter(name="*", group="Columns")
@dataclass(frozen=True, kw_only=True)
class ShiftFlags(FeatureFlags):
    """The flags of `TableFlags` that apply to one model and two tables."""

    predictions: Annotated[Path | None, Parameter(group="Output")] = None
    "Write the rows of --new, or else of NEW, with the remedied model's predictions to this .csv."
    model: Annotated[str | None, Parameter(group="Models")] = None
    """boosting (the default), linear, ridge, neighbours, tree, forest, blend, or your own as
    module:object."""
    rows: ShiftRowFlags = ShiftRowFlags()
    reading: ReadingFlags = ReadingFlags()
    running: ShiftRunFlags = ShiftRunFlags()
    output: OutputFlags = DEFAULT_OUTPUT_FLAGS

    def to_table_flags(self) -> TableFlags:
        values: dict[str, Any] = vars(self) | {
            "rows": RowFlags(**vars(self.rows)),
            "running": RunFlags(**vars(self.running)),
        }
        model = values.pop("model")
        return TableFlags(**values, models=ModelFlags(model=(model,) if model else ()))
