"""The commands: their results, messages, exit statuses and imports."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import biasvar as bv
from biasvar.cli.main import main

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = bv.PROBLEMS["cubic"].sample(60)
TABLE = pd.DataFrame({"dose": X[:, 0], "Effect": Y, "batch": np.arange(60) % 10})
CUBIC = "table.csv --target effect --features dose --degrees 1-4"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)

    def run(command, status=0):
        assert main(shlex.split(command)) == status, capsys.readouterr()
        printed = capsys.readouterr()
        assert status == 0 or printed.out == ""
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize(
    ("command", "entry_point", "options"),
    [
        ("cv --cv loo", bv.cross_validate, {"cv": "loo"}),
        ("cv --groups batch --seed 3", bv.cross_validate, {"groups": TABLE.batch, "seed": 3}),
        ("cv --time batch --cv 3", bv.cross_validate, {"time": TABLE.batch, "cv": 3}),
        ("select --sample-weight batch", bv.select, {"sample_weight": TABLE.batch}),
        ("decompose --noise 0.01", bv.decompose, {"noise": 0.01}),
        ("curve --noise 0.01 --sizes 20,40", bv.learning_curve, {"noise": 0.01, "sizes": [20, 40]}),
        ("diagnose --noise 0.01", bv.diagnose, {"noise": 0.01}),
    ],
)
def test_commands_equal_their_entry_points(run, command, entry_point, options):
    printed = json.loads(run(f"{command} {CUBIC} --json"))
    expected = entry_point(models=bv.polynomials(range(1, 5)), X=X, y=Y, **options).to_dict()
    assert (printed["kind"], printed["rows"]) == (expected["kind"], expected["rows"])


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("lab tradeoff", "Degree 5 has the lowest test error, 0.3016"),
        ("lab kfold --sizes 30,100 --n-rounds 2", "simplest tied"),
        ("lab slope --m 6", "= 0.25"),
        ("simulate cubic --n-train 100", "Lowest error: degree 3"),
        ("simulate wave --model tree --vary max_depth=1,None --n-rounds 3", "max_depth=None"),
        ("simulate sine --model sklearn.ensemble:BaggingRegressor --n-rounds 2", "Bagging"),
        ("simulate cubic --degrees 3 --sizes 20,40 --n-rounds 10", "4 times the data"),
        ("cv example:wine --target cultivar --model baseline,linear", "accuracy"),
        ("cv table.csv --target batch --task classification --model tree", "Brier"),
        (f"select {CUBIC}", "Effect = "),
    ],
)
def test_printed_answers(run, command, expected_text):
    assert expected_text in run(command)


def test_a_saved_result_is_shown_and_redrawn(run, tmp_path):
    printed = run(f"select {CUBIC} --out result.json --out first.png --view validation")
    assert run("show result.json --out again.png --view validation") == printed
    assert (tmp_path / "again.png").read_bytes() == (tmp_path / "first.png").read_bytes()
    assert bv.load("result.json").run.command == f"biasvar select {CUBIC} --view validation"


def test_user_model_is_imported(run, tmp_path):
    source = "from sklearn.linear_model import Ridge\nprint('hello')\nmodel = Ridge()\n"
    (tmp_path / "my_models.py").write_text(source)
    command = "cv table.csv --target effect --model my_models:model --vary alpha=0.1,1e3 --json"
    assert [row["value"] for row in json.loads(run(command))["rows"]] == [0.1, 1000]


def test_rows_with_missing_values_are_left_out_and_counted(run):
    TABLE.assign(
        dose=TABLE.dose.mask(TABLE.batch == 0), Effect=TABLE.Effect.mask(TABLE.index == 1)
    ).to_csv("table.csv", index=False)
    printed = json.loads(run(f"cv {CUBIC} --json"))
    assert printed["run"]["rows"] == 53
    assert [note["message"][:16] for note in printed["notes"]] == [
        "Left out: 1 of 6",
        "Left out: 6 of 5",
    ]


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("cv absent.csv --target y", "absent.csv"),
        ("cv table.csv --target efect", "Effect"),
        ("cv table.csv", "--target"),
        ("cv table.csv --target effect --features effect", "is the target"),
        ("cv table.csv --target effect --degrees 3-1", "--degrees"),
        ("cv table.csv --target effect --degrees 1-999999999", "limit"),
        ("cv table.csv --target effect --model magic", "forest"),
        ("cv table.csv --target effect --model nowhere:model", "Cannot load"),
        ("cv table.csv --target effect --model tree --vary depth=1,2", "max_depth"),
        ("cv table.csv --target effect --model tree --vary max_depth=-1", "max_depth"),
        (f"cv {CUBIC} --cv many", "loo"),
        (f"cv {CUBIC} --out table.csv", "input file"),
        ("cv absent.csv --target y --out no/such/directory.json", "Cannot write"),
        ("cv absent.csv --target y --out result.txt", ".html"),
        (f"cv {CUBIC} --checkpoint table.csv", "Cannot write table.csv"),
        ("simulate sine --n-rounds 999999999", "limit"),
        ("show table.csv", "not a whole"),
        ("lab tradeoff --n-train 5", "too few"),
        ("frobnicate", "--help"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(run, command, expected_text):
    message = run(command, status=2)
    assert expected_text in message
    assert message.count("\n") == 1


@pytest.mark.parametrize(
    "command",
    ["", "diagnose", "cv", "select", "decompose", "curve", "simulate", "show", "lab kfold"],
)
def test_help_has_examples(run, command):
    assert f"biasvar {command}" in run(f"{command} --help").partition("For example")[2]


def test_light_commands_do_not_load_scikit_learn():
    commands = ["--help", "lab tradeoff", "simulate sine", "select - --target effect --degrees 1-3"]
    script = (
        "import sys; from biasvar.cli.main import main\n"
        "print([(main(command.split()), 'sklearn' in sys.modules) for command in sys.argv[1:]])"
    )
    arguments = [sys.executable, "-c", script, *commands]
    printed = subprocess.check_output(arguments, input=TABLE.to_csv(index=False), text=True)
    assert printed.splitlines()[-1] == str([(0, False)] * len(commands))


@pytest.mark.parametrize("name", ["Total Paid", "paid, net", "-paid", "it's $paid", 'the "sum"'])
def test_advised_flag_can_be_pasted(run, name):
    TABLE.assign(**{name: 2 * TABLE.Effect}).to_csv("table.csv", index=False)
    command = "diagnose table.csv --target effect --model baseline --exclude batch --json"
    command += " --noise 0 --no-remedies"
    leak = json.loads(run(command))["notes"][0]["message"]
    advice = re.search(r"use (--exclude.*); if", leak)[1]
    # A spline accepts only one feature, so this succeeds only if the column is excluded.
    run(f"cv table.csv --target effect --splines 2 --exclude batch {advice}")


def test_a_pasted_code_for_missing_gives_the_second_result(run):
    TABLE.assign(Effect=TABLE.Effect.mask(TABLE.batch == 0, -200)).to_csv("table.csv", index=False)
    command = f"diagnose {CUBIC} --noise 0.01 --json"
    first = json.loads(run(command))
    advice = re.search(r"with (--missing .*)\.", first["advice"][0]["message"])[1]
    assert (
        json.loads(run(f"{command} {advice}"))["rows"]
        == first["without_codes"]["diagnosis"]["rows"]
    )


def test_classes_keep_their_digits(run):
    TABLE.assign(code=np.where(Y > 0, "250.1", "250.10")).to_csv("table.csv", index=False)
    printed = run("cv table.csv --target code --task classification --model baseline --json")
    assert json.loads(printed)["run"]["classes"] == ["250.1", "250.10"]


def test_a_saved_index_can_order_the_rows(run):
    TABLE.to_csv("table.csv")
    printed = json.loads(run(f"cv {CUBIC} --time 'column 1' --json"))
    expected = bv.cross_validate(bv.polynomials(range(1, 5)), X, Y, time=TABLE.index)
    assert printed["rows"] == expected.to_dict()["rows"]


def test_a_garbled_cell_is_shown_but_not_saved(tmp_path, capsys):
    TABLE.assign(town="Тверь").to_csv(file := tmp_path / "t.csv", index=False, encoding="cp1251")
    assert main(["cv", str(file), "--target", "effect", "--model", "baseline", "--json"]) == 0
    printed, garbled = capsys.readouterr(), "Тверь".encode("cp1251").decode("cp1252")
    assert garbled in printed.err
    assert "--encoding" in printed.out
    assert garbled not in str(json.loads(printed.out))


def test_suspected_row_counter_gives_no_noise_verdict(run):
    TABLE.assign(seq=range(60), Effect=np.sort(Y)).to_csv("table.csv", index=False)
    printed = json.loads(
        run("diagnose table.csv --target effect --degrees 1 --noise 0.08 --no-remedies --json")
    )
    assert (printed["verdict"], printed["advice"][0]["code"]) == ("unclear", "check_columns")


def test_lightgbm_reads_a_files_text_columns(run, tmp_path):
    shops = pd.DataFrame({"shop": list("abc") * 60, "y": [0, 5, 1] * 60 + np.tile(Y, 3) / 9})
    shops.to_csv("table.csv", index=False)
    (tmp_path / "boosted.py").write_text(
        "import lightgbm\nm = lightgbm.LGBMRegressor(verbose=-1)\n"
    )
    printed = json.loads(run("cv table.csv --target y --model boosted:m --json --n-jobs 1"))
    assert printed["rows"][0]["error"] < 2 * Y.var() / 81


def test_model_files_of_one_name_are_distinguished(tmp_path, capsys):
    (tmp_path / "table.csv").write_text(
        "x,y\n" + "".join(f"{i / 7},{i % 2 * 2 - 1}\n" for i in range(20))
    )
    command = ["cv", str(tmp_path / "table.csv"), "--target", "y", "--json"]
    for level in (1, 2):
        (tmp_path / str(level)).mkdir()
        (file := tmp_path / str(level) / "twin.py").write_text(
            "from sklearn.dummy import DummyRegressor\n"
            f"model = DummyRegressor(strategy='constant', constant={level})"
        )
        command += ["--model", f"{file}:model"]
    assert main(command) == 0
    assert [row["error"] for row in json.loads(capsys.readouterr().out)["rows"]] == [2, 5]
    assert main([*command, "--model", "nowhere/twin.py:model"]) == 2
