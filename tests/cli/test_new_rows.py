"""`--new`: predictions for the rows of another file."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.cli.main import main

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_thread", "small_diagnosis")]

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"room": RNG.choice(["1.50", "2", "loft"], 90), "size": RNG.normal(size=90)})
TABLE["rent"] = 10 * (TABLE.room == "1.50") + TABLE["size"] + RNG.normal(size=90) / 5
FAST_FLAGS = ["--model", "linear", "--n-jobs", "1"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(new, *options, table=TABLE, target="rent", out="out.csv", command="select"):
        table.to_csv("table.csv", index=False)
        (tmp_path / "new.csv").write_text(new)
        files = ["--new", "new.csv", "--predictions", out]
        return main([command, "table.csv", "--target", target, *files, *options])

    return run


def test_new_rows_are_read_as_the_table_was(run):
    # Without the training table's format, these rooms would be read as numbers.
    assert run("Size,self,room\n0.5,=1+1,1.50\n,second,2\n", *FAST_FLAGS) == 0
    written = pd.read_csv("out.csv", dtype={"room": str})
    model = bv.select("linear", TABLE[["room", "size"]], TABLE.rent).model
    with pytest.warns(bv.ExtrapolationWarning):
        expected = model.predict(pd.DataFrame({"room": ["1.50", "2"], "size": [0.5, np.nan]}))
    np.testing.assert_allclose(written.predicted, expected)
    assert written["self"].tolist() == ["'=1+1", "second"]
    assert written.room.tolist() == ["1.50", "2"]


def test_classes_come_with_their_probabilities(run):
    assert run("size,rent\n0,10\n", "--model", "tree", target="room") == 0
    [row] = pd.read_csv("out.csv", dtype={"predicted": str}).to_dict("records")
    assert row["predicted"] == "1.50"
    assert row["p_1.50"] + row["p_2"] + row["p_loft"] == pytest.approx(1)


def test_suspected_leak_is_used_only_on_request(run, capsys):
    table = TABLE.assign(paid=2 * TABLE.rent)
    flags = [*FAST_FLAGS, "--noise", "0.04", "--no-remedies"]
    run = partial(run, table=table, command="diagnose")
    assert run("room,size,paid\n1.50,0,4\n1.50,0,pending\n", *flags) == 0
    assert "predicted without paid" in capsys.readouterr().err
    np.testing.assert_allclose(pd.read_csv("out.csv").predicted, [10, 10], atol=0.2)
    assert run("room,size,paid\n1.50,0,4\n", *flags, "--with-leak") == 0
    assert pd.read_csv("out.csv").predicted[0] == pytest.approx(2)


def test_every_row_gets_a_prediction_and_its_remark(run):
    table = TABLE.assign(is_new=TABLE.index % 2 == 0)
    table["rent"] += 4 * table.is_new
    new = "room,size,is_new\n1.50,0,TRUE\n1.50,0,\n1.50,900,no\n"
    assert run(new, *FAST_FLAGS, table=table) == 0
    written = pd.read_csv("out.csv", keep_default_na=False)
    assert written.remark[1:].tolist() == [
        "is_new is missing",
        "size is far outside the training range",
    ]
    assert written.remark[0] == ""
    assert 10 - 0.2 < written.predicted[1] < 14 + 0.2
    np.testing.assert_allclose(written.predicted[::2], [14, 10 + TABLE["size"].max()], atol=0.2)


@pytest.mark.parametrize("is_date", [False, True])
def test_time_is_a_feature_as_in_python(is_date, tmp_path, capsys):
    table = TABLE.drop(columns="room").assign(rent=TABLE.rent + TABLE.index, step=TABLE.index)
    if is_date:
        table["step"] = pd.date_range("2021-01-01", periods=90)
    table.to_csv(path := tmp_path / "table.csv", index=False)
    options = ["--model", "sklearn.linear_model:Ridge", "--time", "step", "--json", "--n-jobs", "1"]
    assert main(["cv", str(path), "--target", "rent", *options]) == 0
    # Ridge cannot read dates, in Python either.
    X = table[["size"] if is_date else ["size", "step"]]
    expected = bv.cross_validate(Ridge(), X, table.rent, time=table.step, n_jobs=1).rows[0].error
    assert json.loads(capsys.readouterr().out)["rows"][0]["error"] == pytest.approx(expected)


def test_text_that_the_users_model_is_not_given_is_read_by_the_blend(run, capsys):
    is_quiet = RNG.random(90) < 0.5
    remarks = [
        f"a {'quiet' if quiet else 'loud'} flat, no. {i}" for i, quiet in enumerate(is_quiet)
    ]
    table = TABLE.drop(columns="room").assign(remark=remarks, rent=TABLE["size"] + 8.0 * is_quiet)
    model_flags = ["--model", "sklearn.linear_model:Ridge"]
    assert (
        run(
            "size,remark\n0,quiet flat\n0,loud flat\n",
            *model_flags,
            table=table,
            command="diagnose",
        )
        == 0
    )
    assert "reads the text in remark" in " ".join(capsys.readouterr().out.split())
    quiet, loud = pd.read_csv("out.csv").predicted
    assert quiet - loud > 6


@pytest.mark.parametrize(
    ("new", "out", "cause"),
    [
        ("room,other\nloft,1\n", "out.csv", "lacks size"),
        ("room,size\nloft,large\n2,small\n", "out.csv", "'large' is not a number"),
        ("room,size\nloft,1\n", "new.csv", "is an input file"),
        ("room,size\nloft,1\n", "out.xlsx", "End out.xlsx in .csv"),
    ],
)
def test_an_error_names_its_cause_and_writes_nothing(new, out, cause, run, tmp_path, capsys):
    assert run(new, *FAST_FLAGS, out=out) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.csv", "table.csv"]
    assert (tmp_path / "new.csv").read_text() == new


def test_new_rows_inherit_the_order_of_dates_and_name_unseen_categories(run, capsys):
    days = pd.date_range("2021-01-01", periods=90)
    table = TABLE.assign(day=days.strftime("%d/%m/%Y"))
    assert run("room,size,day\nAttic,0,03/02/2021\n", *FAST_FLAGS, table=table) == 0
    assert pd.read_csv("out.csv").day[0] == "2021-02-03"
    messages = capsys.readouterr().err
    assert "'Attic'" in messages
    assert "read day first, as in the training table" in messages
