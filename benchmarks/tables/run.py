"""The built-in models on real tables, compared with plain pipelines. About 10 minutes on two cores.

python benchmarks/tables/run.py [--tuning] [--count 400] [--details FILE.json] [WORD ...]
"""

import argparse
import io
import json
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from cases import iter_cases
from joblib import Parallel, delayed
from reference_pipelines import MODELS, compute_pipeline_error, find_name_columns
from sklearn.model_selection import KFold

import biasvar as bv
from biasvar.cli.main import main as command
from biasvar.results.base import ALERT_CODES

# The defaults were tuned on this many tables. Those after them are held out.
TUNING_TABLES = 800
ALARMS = (*ALERT_CODES, "copies")
# The whole default diagnosis is slow, so only one table in this many gets it.
FULL_DIAGNOSIS_PERIOD = 20


def cross_validate_builtins(case, table, folds):
    """Return the error of each built-in model, and of a constant."""
    X, y = table.drop(columns=case.target), table[case.target]
    result = bv.cross_validate({name: name for name in MODELS}, X, y, folds, n_jobs=1)
    assert (result.loss == "brier") == case.is_classification, "the task was misjudged"
    unused = [note.message for note in result.notes if note.code == "columns_left_out"]
    errors = {name: result.row(name).error for name in MODELS}
    return errors | {"baseline": result.baseline, "unused": unused}


def run_diagnose_command(case, file, is_full):
    """Return the command's verdict if `is_full`, and otherwise its warnings."""
    options = [] if is_full else ["--model", "baseline", "--noise", "0"]
    arguments = ["diagnose", str(file), f"--target={case.target}", "--json", "--n-jobs", "1"]
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as messages:
        if command([*arguments, "--quiet", *options]):
            raise bv.InputError(messages.getvalue())
    if not is_full:
        return [note for note in json.loads(printed.getvalue())["notes"] if note["code"] in ALARMS]
    return json.loads(printed.getvalue())["verdict"]


def evaluate_case(index, case):
    record = {"name": case.name, "target": case.target, "by_class": case.is_classification}
    record |= {"shape": case.frame.shape, "refused": {}, "crashed": {}}
    folds = list(KFold(5, shuffle=True, random_state=0).split(case.frame))
    X, y = case.frame.drop(columns=case.target), case.frame[case.target]
    with TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        case.frame.to_csv(file := Path(directory) / "table.csv")
        record["plain"] = {
            name: compute_pipeline_error(name, X, y, case.is_classification, folds)
            for name in MODELS
        }
        record["unnamed"] = record["plain"]
        if 0 < len(names := find_name_columns(X)) < X.shape[1]:
            rest = X.drop(columns=names)
            record["unnamed"] = {
                m: compute_pipeline_error(m, rest, y, case.is_classification, folds) for m in MODELS
            }
        steps = {
            "frame": lambda: cross_validate_builtins(case, case.frame, folds),
            "file": lambda: cross_validate_builtins(
                case, bv.read_table(file, target=case.target), folds
            ),
            "alarms": lambda: run_diagnose_command(case, file, is_full=False),
        }
        if index % FULL_DIAGNOSIS_PERIOD == 0:
            steps["verdict"] = lambda: run_diagnose_command(case, file, is_full=True)
        for name, step in steps.items():
            try:
                record[name] = step()
            except bv.InputError as error:
                record["refused"][name] = str(error)
            except Exception:
                record["crashed"][name] = traceback.format_exc()
    return record


def list_much_worse(record, peer="plain"):
    """List the errors that exceed the peer's by a quarter, and by a tenth of the baseline."""
    return [
        f"{route} {name}: {ours[name] / ours['baseline']:.3g} for {plain / ours['baseline']:.3g}"
        for route in ("frame", "file")
        if (ours := record.get(route))
        for name, plain in record[peer].items()
        if ours[name] > max(1.25 * plain, plain + 0.1 * ours["baseline"])
    ]


def print_report(results):
    print(
        f"{len(results)} tables, {sum(record['by_class'] for record in results)} for classification"
    )
    for kind in ("crashed", "refused"):
        print(f"{kind}: {sum(bool(record[kind]) for record in results)}")
        for record in (record for record in results if record[kind]):
            print(f"  {record['name']} [{record['target']}]: {next(iter(record[kind].values()))}")
    worse = [record for record in results if list_much_worse(record)]
    print(f"much worse than the plain pipeline, as fractions of a constant's error: {len(worse)}")
    worse = [record for record in worse if list_much_worse(record, "unnamed")]
    print(f"  and than the plain pipeline without the rows' names: {len(worse)}")
    for record in worse:
        unused = record.get("frame", {}).get("unused", [])
        print(
            f"  {record['name']} [{record['target']}]:", *list_much_worse(record), *unused, sep="  "
        )
    better = [
        record
        for record in results
        if (ours := record.get("frame"))
        if any(
            plain > max(1.25 * ours[name], ours[name] + 0.1 * ours["baseline"])
            for name, plain in record["plain"].items()
        )
    ]
    print(f"much better, by the same rule: {len(better)}")
    codes = Counter(c for record in results for c in {n["code"] for n in record.get("alarms", ())})
    print("tables with each alarm:", dict(codes.most_common()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the tables whose names hold a word")
    parser.add_argument("--tuning", action="store_true", help="use the tuning tables")
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--details", type=Path, help="save every figure and alarm here")
    options = parser.parse_args()
    start = 0 if options.tuning else TUNING_TABLES
    selected_cases = enumerate(islice(iter_cases(), start, start + options.count))
    results = Parallel(-1, batch_size=1)(
        delayed(evaluate_case)(index, case)
        for index, case in selected_cases
        if not options.words or any(word in case.name for word in options.words)
    )
    if options.details:
        options.details.write_text(json.dumps(results, indent=1))
    print_report(results)


if __name__ == "__main__":
    main()
