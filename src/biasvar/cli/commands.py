"""The commands that call an entry point. Their docstrings are the text of `--help`."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

import biasvar
from biasvar.api.base_result import Result
from biasvar.cli import parsing
from biasvar.cli.cost_flag import parse_costs
from biasvar.cli.flags import ModelFlags, Repeatable, RunFlags, ShiftFlags, TableFlags
from biasvar.cli.output import DEFAULT_OUTPUT_FLAGS, START_TIME, OutputFlags
from biasvar.data.problems.named_problems import as_problem
from biasvar.data.problems.problem import Problem
from biasvar.models.builtin import DEFAULT_MODELS
from biasvar.utils.errors import InputError
from biasvar.utils.options import Options
from biasvar.utils.record import Record
from biasvar.utils.timing.deadline import Deadline
lazy from biasvar.cli.curve_predictions import attach_unknowns
lazy from biasvar.cli.new_predictions import (
    write_diagnosis_predictions,
    write_selection_predictions,
)
lazy from biasvar.cli.predicted_command import run_predicted_command
lazy from biasvar.cli.shift_command import ShiftCommand
lazy from biasvar.cli.table_command import TableCommand
lazy from biasvar.evaluation.worker_startup import start_blend_workers

Level = Annotated[
    float | None,
    Parameter(help="The coverage of the prediction intervals of --new. The default is 0.95."),
]
File = Annotated[
    str,
    Parameter(
        help="A CSV, xlsx or Parquet file; - for standard input; or example:diabetes.",
        allow_leading_hyphen=True,
    ),
]
Folds = Annotated[
    str | None,
    Parameter(help="The number of cross-validation folds (usually 5), or loo for leave-one-out."),
]
KnownNoise = Annotated[
    float | None, Parameter(help="The irreducible error (noise variance), if it is known.")
]
OuterFolds = Annotated[
    int | None,
    Parameter(
        converter=parsing.parse_integer,
        help="Evaluate the selection by nested cross-validation, with this many outer folds.",
    ),
]
Sizes = Annotated[str | None, Parameter(help="Training sizes, in rows or fractions: 50,100.")]
Metrics = Annotated[
    Repeatable,
    Parameter(
        name=("--metrics", "--metric"),
        help="Also report these metrics: roc_auc, average_precision, f1, balanced_accuracy, mae, "
        "rmse, a scikit-learn scorer, or your own as module:function. May be repeated.",
    ),
]
DEFAULT_MODEL_FLAGS = ModelFlags()
DEFAULT_RUN_FLAGS = RunFlags()


def diagnose(
    file: File,
    /,
    *,
    flags: TableFlags,
    predicted: Annotated[
        Repeatable,
        Parameter(
            help="Diagnose the predictions in this column, instead of fitting a model. For class "
            "probabilities, repeat it. --new then corrects the predictions of new rows."
        ),
    ] = (),
    metrics: Metrics = (),
    by: Annotated[
        str | None, Parameter(help="Tune and rank the remedies by this metric instead of the loss.")
    ] = None,
    costs: Annotated[
        str | None,
        Parameter(
            help="Decide by the costs of errors: false_negative=10,false_positive=1, optionally "
            'with positive=LABEL. Or a matrix, actual by predicted class: "0,1,1;5,0,1;20,5,0" in '
            "sorted-label order, or a CSV file with labels."
        ),
    ] = None,
    noise: KnownNoise = None,
    time_limit: Annotated[
        float | None,
        Parameter(help="Finish in about this many seconds, with fewer folds, rows or models."),
    ] = None,
    no_remedies: Annotated[
        bool, Parameter(help="Do not evaluate remedies; only forecast their gains.")
    ] = False,
    new: Annotated[
        str | None,
        Parameter(
            help="A file of new rows to predict with the improved model, into --predictions.",
            allow_leading_hyphen=True,
        ),
    ] = None,
    level: Level = None,
    with_leak: Annotated[
        bool, Parameter(help="For --new, also use the features suspected of leakage.")
    ] = False,
) -> None:
    """Find whether a model is overfitting, underfitting or limited by noise, and rank remedies.

    For example:

        biasvar diagnose sales.xlsx --target revenue --out report.html
        biasvar diagnose visits.csv --target outcome --groups patient --model mine:pipeline
        biasvar diagnose sales.xlsx --target revenue --new leads.csv --predictions predicted.csv
        biasvar diagnose loans.csv --target default --costs false_negative=10,false_positive=1
        biasvar diagnose scored.csv --target revenue --predicted forecast
    """
    if predicted:
        model_options = {
            "by": by, "noise": noise, "time_limit": time_limit, "no_remedies": no_remedies,
            "with_leak": with_leak, "level": level, "costs": costs,
        }  # fmt: skip
        requested_metrics = parsing.parse_metrics(metrics)
        run_predicted_command(file, flags, predicted, requested_metrics, new, model_options)
        return
    level = parsing.resolve_level(level, new)
    deadline = Deadline.from_time_limit(time_limit, start_time=START_TIME.get())
    is_reference_needed = noise is None or not no_remedies or not flags.models.model
    if is_reference_needed and not flags.models.has_curves:
        start_blend_workers(Options(**flags.running.to_keywords()))
    arguments = {
        "noise": noise,
        "time_limit": flags.output.reserve_time(deadline),
        "remedies": not no_remedies,
        "metrics": parsing.parse_metrics(metrics),
        "by": by and parsing.parse_metric(by),
        "costs": None if costs is None else parse_costs(costs),
    }
    command = TableCommand(biasvar.diagnose, file, flags, arguments, accepts_no_models=True)
    if new is None:
        command.run()
    else:
        write = partial(
            write_diagnosis_predictions,
            flags=flags,
            sources=(file, new),
            with_leak=with_leak,
            level=level,
        )
        command.run_and_predict(new, write)


def shift(
    old_file: Annotated[
        str,
        Parameter(
            name="OLD",
            help="The table that the model is trained on: a CSV, xlsx or Parquet file.",
            allow_leading_hyphen=True,
        ),
    ],
    new_file: Annotated[
        str,
        Parameter(
            name="NEW",
            help="Later rows, or those of another site, with the same columns. Without the "
            "target, their error is estimated.",
            allow_leading_hyphen=True,
        ),
    ],
    /,
    *,
    flags: ShiftFlags,
    no_remedies: Annotated[bool, Parameter(help="Do not evaluate remedies.")] = False,
    new: Annotated[
        str | None,
        Parameter(
            help="A file of further rows to predict with the remedied model, into --predictions.",
            allow_leading_hyphen=True,
        ),
    ] = None,
) -> None:
    """Explain why a model's error is higher on new data, and rank remedies.

    For example:

        biasvar shift 2024.csv 2025.csv --target price --out report.html
        biasvar shift train.csv live.csv --target churn --model mine:pipeline
        biasvar shift 2024.csv 2025.csv --target price --new 2026.csv --predictions predicted.csv
    """
    ShiftCommand(old_file, new_file, flags.to_table_flags(), not no_remedies, new).run()


def cv(file: File, /, *, flags: TableFlags, cv: Folds = None, metrics: Metrics = ()) -> None:
    """Cross-validate models.

    For example:

        biasvar cv cars.csv --target mpg --features horsepower --degrees 1-10 --cv loo
        biasvar cv example:wine --target cultivar --model tree --vary max_depth=1-6
    """
    arguments = {"cv": cv and parsing.parse_literal(cv), "metrics": parsing.parse_metrics(metrics)}
    TableCommand(biasvar.cross_validate, file, flags, arguments).run()


def select(
    file: File,
    /,
    *,
    flags: TableFlags,
    cv: Folds = None,
    by: Annotated[str | None, Parameter(help="Select by this metric instead of the loss.")] = None,
    metrics: Metrics = (),
    outer_cv: OuterFolds = None,
    new: Annotated[
        str | None,
        Parameter(
            help="A file of new rows to predict with the selected model, into --predictions. For "
            "rows that have the target, a curve also estimates x (inverse prediction).",
            allow_leading_hyphen=True,
        ),
    ] = None,
    level: Level = None,
) -> None:
    """Select the simplest model or hyperparameter value that ties with the best.

    For example:

        biasvar select calibration.csv --target signal --degrees 1-6 --out curve.png
        biasvar select assay.csv --target od --law logistic4 --new new.csv --predictions read.csv
        biasvar select example:diabetes --target progression --model ridge --vary alpha=1,10,100
    """
    level = parsing.resolve_level(level, new)
    arguments = {
        "metrics": parsing.parse_metrics(metrics),
        "by": by and parsing.parse_metric(by),
        "outer_cv": outer_cv,
        "cv": cv and parsing.parse_literal(cv),
    }
    command = TableCommand(biasvar.select, file, flags, arguments)
    if new is None:
        command.run()
    else:
        command.run_and_predict(
            new,
            partial(write_selection_predictions, flags=flags, sources=(file, new), level=level),
            partial(attach_unknowns, flags=flags, level=level),
        )


def decompose(file: File, /, *, flags: TableFlags, noise: KnownNoise = None) -> None:
    """Decompose the error into bias², variance and noise (irreducible error), from one table.

    For example:

        biasvar decompose example:diabetes --target progression --model linear --model tree
    """
    TableCommand(biasvar.decompose, file, flags, {"noise": noise}).run()


def curve(
    file: File, /, *, flags: TableFlags, sizes: Sizes = None, noise: KnownNoise = None
) -> None:
    """Compute the learning curve, and forecast the error with more training data.

    For example:

        biasvar curve example:diabetes --target progression --model neighbours --out curve.png
    """
    arguments = {"noise": noise, "sizes": sizes and parsing.parse_values(sizes)}
    TableCommand(biasvar.learning_curve, file, flags, arguments).run()


def simulate(
    problem: str,
    /,
    *,
    n_train: Annotated[int | None, Parameter(converter=parsing.parse_integer)] = None,
    n_rounds: parsing.Integer = 200,
    n_seeds: parsing.Integer = 1,
    noise_std: float | None = None,
    sizes: str | None = None,
    models: ModelFlags = DEFAULT_MODEL_FLAGS,
    running: RunFlags = DEFAULT_RUN_FLAGS,
    output: OutputFlags = DEFAULT_OUTPUT_FLAGS,
) -> None:
    """Decompose the error on a simulated problem, using independent training sets.

    For example:

        biasvar simulate sine --degrees 1-9 --out sine.html
        biasvar simulate wave --model neighbours --vary n_neighbors=1,5,25 --n-train 200

    Args:
        problem: sine, cubic, uneven, friedman1, wave, pinwheel, or your own as module:object.
        n_train: The number of rows in each training set: 30, unless the problem has a design.
        n_rounds: The number of training sets.
        n_seeds: Fit each training set with this many seeds, to separate the variance due to the
            seed from that due to the data.
        noise_std: The standard deviation of the noise, instead of the problem's own.
        sizes: Compute a learning curve over these training sizes: 25,50,100.
    """

    def compute_result() -> Result[Record]:
        loaded = _load_problem(problem, noise_std)
        if (candidates := models.build_models()) is None:
            candidates = _choose_default_models(loaded)
        keywords: dict[str, Any] = {**running.to_keywords(), "n_rounds": n_rounds}
        if sizes is None:
            return biasvar.simulate(candidates, loaded, n_train, n_seeds=n_seeds, **keywords)
        if n_seeds != 1:
            raise InputError("A learning curve fits each set once. Drop --n-seeds or --sizes.")
        keywords["sizes"] = parsing.parse_values(sizes)
        return biasvar.learning_curve(candidates, loaded, **keywords)

    output.run_and_write(compute_result)


def _load_problem(reference: str, noise_std: float | None) -> Problem:
    problem = parsing.import_object(reference) if ":" in reference else as_problem(reference)
    if not isinstance(problem, Problem):
        raise InputError(f"{reference} must be a biasvar.Problem, not a {type(problem).__name__}.")
    return problem if noise_std is None else replace(problem, noise_std=noise_std)


def _choose_default_models(problem: Problem) -> object:
    is_univariate_regression = problem.labels is None and problem.sample(1)[0].shape[1:] == (1,)
    return biasvar.polynomials(range(1, 10)) if is_univariate_regression else DEFAULT_MODELS


def show(file: str, /, *, output: OutputFlags = DEFAULT_OUTPUT_FLAGS) -> None:
    """Print a saved result, or render it in another format.

    For example:

        biasvar show result.json --out report.html

    Args:
        file: A result saved as JSON.
    """
    output.run_and_write(partial(biasvar.load, file), file, record_command=False)
