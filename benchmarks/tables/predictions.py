"""The returned model on the rows that its diagnosis did not see. About 25 minutes on two cores.

python benchmarks/tables/predictions.py [--tuning] [--count 104] [--details FILE.json] [WORD ...]

A sample of each real table is diagnosed twice: as a frame, and as a saved file with `--new`.
"""

import argparse
import io
import json
import traceback
import warnings
from contextlib import redirect_stderr, redirect_stdout
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import user_models
from cases import iter_cases
from joblib import Parallel, delayed
from run import TUNING_TABLES

import biasvar as bv
from biasvar.cli.main import main as run_command

MIN_ROW_COUNT, MAX_SAMPLE_SIZE, MAX_TEST_SIZE = 150, 700, 5000
MAX_ERROR_RATIO = 1.5
# Of the target's standard deviation, or of a probability.
ROUTE_TOLERANCE = 1e-6
# Taken in turn. "default" is the diagnosis without a model.
MODEL_NAMES = ("linear", "pipeline", "tree", "lightgbm", "default")


def get_model(name, is_classification):
    """The `models` argument, and the options that name it on the command line."""
    if name == "default":
        return None, []
    attribute = f"{name}_{'classifier' if is_classification else 'regressor'}"
    if not hasattr(user_models, attribute):
        return name, ["--model", name]
    return getattr(user_models, attribute), ["--model", f"user_models:{attribute}"]


def predict(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def compute_error(predictions, y, classes):
    """The mean squared error, or the Brier score."""
    actual = y.to_numpy(float) if classes is None else y.to_numpy()[:, None] == classes
    return float(((predictions - actual) ** 2).sum() / len(y))


def predict_from_files(training, X_test, target, options):
    with TemporaryDirectory() as directory:
        paths = [str(Path(directory, name)) for name in ("train.csv", "new.csv", "out.csv")]
        training.to_csv(paths[0], index=False)
        # With its index, a row in which every value is missing is no empty line.
        X_test.reset_index(drop=True).to_csv(paths[1])
        arguments = ["diagnose", paths[0], f"--target={target}", "--new", paths[1]]
        arguments += ["--predictions", paths[2], "--n-jobs", "1", "--quiet", *options]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
            if run_command(arguments):
                raise bv.InputError(messages.getvalue())
        output = pd.read_csv(paths[2], float_precision="round_trip", low_memory=False)
    added = output.loc[:, "predicted":].drop(columns="remark")
    return added.iloc[:, 1:].to_numpy() if added.shape[1] > 1 else added["predicted"].to_numpy()


def evaluate_table(index, case, model_name):
    frame = case.frame.sample(frac=1, random_state=index)
    sample_size = min(len(frame) // 2, MAX_SAMPLE_SIZE)
    training, test = frame[:sample_size], frame[sample_size:]
    X, y, X_test = (
        training.drop(columns=case.target),
        training[case.target],
        test.drop(columns=case.target),
    )
    model, options = get_model(model_name, case.is_classification)
    task = "classification" if case.is_classification else "regression"
    options += ["--task", task]
    if model is not None and not isinstance(model, str):
        # The command line would otherwise keep IDs and free text from this model.
        X.attrs["not_ids"] = list(X.columns)
        options += [f'--features="{name}"' for name in X.columns]

    diagnosis = bv.diagnose(X, y, model, task=task, n_jobs=1, progress=False)
    returned = predict(diagnosis.model, X_test)
    classes = getattr(diagnosis.model, "classes_", None)
    leak = list(diagnosis.without_leak.columns) if diagnosis.without_leak else []
    reported = diagnosis.leak_free() or diagnosis
    # The candidate as its user would fit it: with no remedy, no schema and no bounds.
    candidate = reported.best if model is None else model
    replaced = bv.select(
        candidate, X.drop(columns=leak), y, 2, task=task, n_jobs=1
    ).model.estimator_
    errors = [
        compute_error(values, test[case.target], classes)
        for values in (returned, predict(replaced, X_test.drop(columns=leak)))
    ]
    result = {"leak": leak, "remedy": next((s.action for s in reported.advice if s.tried), None)}
    # Where both fits are exact, their errors are rounding.
    floor = 1e-9 * (1.0 if case.is_classification else y.var())
    result["ratio"] = (errors[0] + floor) / (errors[1] + floor)
    try:
        from_file = predict_from_files(training, X_test, case.target, options)
    except bv.InputError as error:
        return result | {"refused": str(error)}
    scale = 1.0 if case.is_classification else y.std()
    file_error = compute_error(from_file, test[case.target], classes)
    result["file_ratio"] = (file_error + floor) / (errors[1] + floor)
    return result | {"route_difference": float(np.abs(from_file - returned).max() / scale)}


def run_case(index, case):
    model_name = MODEL_NAMES[index % len(MODEL_NAMES)]
    result = {"name": case.name, "target": case.target, "model": model_name}
    try:
        with warnings.catch_warnings(action="ignore"):
            return result | evaluate_table(index, case, model_name)
    except bv.InputError as error:
        return result | {"refused": str(error)}
    except Exception:
        return result | {"crashed": traceback.format_exc()}


def print_report(results):
    def print_group(title, key, is_member):
        members = [result for result in results if key in result and is_member(result[key])]
        print(f"{title}: {len(members)}")
        for result in members:
            name = f"{result['name']} [{result['target']}], {result['model']}"
            print(f"  {name}: {result[key]}; remedy: {str(result.get('remedy'))[:40]}")

    scored = [result for result in results if "ratio" in result]
    changed = np.array([result["ratio"] for result in scored if result["remedy"]])
    print(f"{len(results)} tables, {len(scored)} scored, {len(changed)} with a remedy")
    print(f"with a suspected leak, left out of both models: {sum(bool(r['leak']) for r in scored)}")
    print(f"error over the replaced model's: at most {max(r['ratio'] for r in scored):.3f}")
    mean, median = np.exp(np.log(changed).mean()), np.median(changed)
    print(f"  with a remedy: geometric mean {mean:.3f}, median {median:.3f}")
    print_group("crashed", "crashed", bool)
    print_group("refused", "refused", bool)
    print_group("worse by a tenth", "ratio", lambda ratio: ratio > 1.1)
    for key in ("ratio", "file_ratio"):
        print_group(f"{key} over {MAX_ERROR_RATIO}", key, lambda ratio: ratio > MAX_ERROR_RATIO)
    print_group("the routes differ", "route_difference", lambda value: not value <= ROUTE_TOLERANCE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the tables whose names hold a word")
    parser.add_argument("--tuning", action="store_true", help="use the tuning tables")
    parser.add_argument("--count", type=int, default=104)
    parser.add_argument("--details", type=Path, help="save every figure here")
    options = parser.parse_args()
    tables = islice(
        iter_cases(MAX_SAMPLE_SIZE + MAX_TEST_SIZE), 0 if options.tuning else TUNING_TABLES, None
    )
    large = (case for case in tables if len(case.frame) >= MIN_ROW_COUNT)
    jobs = (
        delayed(run_case)(index, case)
        for index, case in enumerate(islice(large, options.count))
        if not options.words or any(word in case.name for word in options.words)
    )
    results = []
    for result in Parallel(-1, batch_size=1, return_as="generator_unordered")(jobs):
        results.append(result)
        if options.details:  # after each table, so that a long run can be read as it goes
            options.details.write_text(json.dumps(results, indent=1))
    print_report(results)


if __name__ == "__main__":
    main()
