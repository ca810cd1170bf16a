"""`biasvar shift`: reading two files, and writing the result and the predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shift_records import make_shift

import biasvar as bv
from biasvar.cli.main import main

pytestmark = pytest.mark.usefixtures("one_thread")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"room": RNG.choice(["1.50", "2", "loft"], 240), "size": RNG.uniform(20, 90, 240).round(2)}
)
TABLE["rent"] = (10 * TABLE["size"] + RNG.normal(0, 20, 240)).round(1)
OLD, NEW = TABLE[:120], TABLE[120:].reset_index(drop=True)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(new, *options, old=OLD, target="rent", **csv_options):
        old.to_csv("old.csv", index=False, **csv_options)
        new.to_csv("new.csv", index=False, **csv_options)
        files = [str(tmp_path / name) for name in ("old.csv", "new.csv")]
        return main(["shift", *files, "--target", target, "--model", "linear", *options])

    return run


@pytest.fixture
def arguments(monkeypatch):
    """The arguments that the command passes to `diagnose_shift`, which is not run."""
    recorded = {}

    def record_arguments(X, y, X_new, y_new, model, **options):
        recorded.update(X=X.X, X_new=X_new, y_new=y_new, **options)
        return make_shift()

    monkeypatch.setattr(bv, "diagnose_shift", record_arguments)
    return recorded


def test_the_new_file_is_read_with_the_old_formats_and_keeps_its_unit(run, arguments):
    # On their own, these rooms would be read as numbers.
    new = NEW[NEW.room != "loft"].assign(size=lambda table: table["size"] / 1000, comment="x")
    assert run(new.rename(columns=str.upper).iloc[:, ::-1], sep=";", decimal=",") == 0
    assert list(arguments["X_new"]) == ["room", "size"]
    assert arguments["X_new"].room.tolist() == new.room.tolist()
    np.testing.assert_allclose(arguments["X_new"]["size"], new["size"])
    np.testing.assert_allclose(arguments["y_new"], new.rent)


@pytest.mark.parametrize("new", [NEW.drop(columns="rent"), NEW.assign(rent=None)])
def test_the_new_target_may_be_absent_or_blank(run, arguments, new):
    assert run(new) == 0
    assert arguments["y_new"] is None


def test_a_row_option_names_a_column_of_both_files(run, arguments):
    options = ["--groups", "room", "--sample-weight", "n", "--no-remedies", "--seed", "3"]
    assert run(NEW.assign(n=2), *options, old=OLD.assign(n=1)) == 0
    assert list(arguments["X"]) == list(arguments["X_new"]) == ["size"]
    assert (arguments["sample_weight"].max(), arguments["sample_weight_new"].min()) == (1, 2)
    assert arguments["groups_new"].tolist() == NEW.room.tolist()
    assert (arguments["remedies"], arguments["seed"]) == (False, 3)


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        (NEW.rename(columns={"size": "area"}), [], "OLD one: size. Columns that only it has: area"),
        (NEW.drop(columns="room"), ["--groups", "room"], "OLD one: room."),
        (NEW.assign(size="large"), [], "In the NEW file: "),
        (NEW, ["--out", "new.csv"], "is the input file"),
        (NEW, ["--predictions", "new.csv"], "is an input file"),
        (NEW, ["--new", "old.csv"], "--new needs --predictions"),
        (NEW, ["--sigma", "size"], "--sigma"),
    ],
)
def test_invalid_input_is_refused_before_fitting(run, arguments, capsys, new, options, message):
    assert run(new, *options) == 2
    assert message in capsys.readouterr().err
    assert not arguments


def test_a_saved_result_has_its_command_and_can_be_shown(run, arguments, capsys):
    assert run(NEW, "--out", "shift.json") == 0
    printed = capsys.readouterr().out
    command = json.loads(Path("shift.json").read_text())["run"]["command"]
    assert command == "biasvar shift old.csv new.csv --target rent --model linear"
    assert main(["show", "shift.json", "--out", "shift.csv"]) == 0
    assert capsys.readouterr().out == printed
    assert pd.read_csv("shift.csv").table.tolist() == ["old", "new"]


def test_predictions_for_the_new_file_repair_its_unit(run, capsys):
    new = NEW.drop(columns="rent").assign(size=1000 * NEW["size"])
    assert run(new, "--predictions", "out.csv") == 0
    assert "inputs are broken" in capsys.readouterr().out
    written = pd.read_csv("out.csv")
    np.testing.assert_allclose(written["size"], new["size"])
    assert (written.predicted - NEW.rent).abs().max() < 80
    assert written.remark.notna().mean() < 0.1


def test_predictions_for_further_rows_use_the_remedy(run):
    Path("later.csv").write_text("room,size\nloft,50\nloft,85\n")
    old, new = OLD.assign(large=OLD.rent > 350), NEW.assign(large=NEW.rent > 700)
    options = ["--exclude", "rent", "--new", "later.csv", "--predictions", "out.csv"]
    assert run(new, *options, old=old, target="large") == 0
    written = pd.read_csv("out.csv")
    assert written.predicted.tolist() == [False, True]
    assert (written.p_True > 0.5).tolist() == [False, True]


def test_further_rows_with_targets_are_scored(run, capsys):
    later = NEW.assign(rent=NEW.rent + 100)
    later[80:].to_csv("later.csv", index=False)
    assert run(later[:80], "--new", "later.csv", "--predictions", "out.csv") == 0
    written, (*_, score, expected) = pd.read_csv("out.csv"), capsys.readouterr().err.splitlines()
    error = np.mean((written.rent - written.predicted) ** 2)
    assert score.startswith(f"On the 40 new rows with a target, the squared error is {error:,.0f} ")
    assert expected.startswith("On held-out rows of the NEW file")
