"""Signatures, the command line and checkpoints all follow `Options`."""

import inspect
import re
from dataclasses import replace

import pytest
from helpers import make_linear_data

import biasvar as bv
from biasvar.cli.main import main
from biasvar.utils.options import OPTION_SPECS, Options

TABLE_ENTRY_POINTS = [bv.cross_validate, bv.select, bv.decompose, bv.learning_curve, bv.diagnose]


@pytest.mark.parametrize("entry_point", [*TABLE_ENTRY_POINTS, bv.simulate])
def test_signatures_have_the_declared_options(entry_point):
    parameters = inspect.signature(entry_point).parameters
    expected = [
        name
        for name in OPTION_SPECS
        if entry_point in TABLE_ENTRY_POINTS or OPTION_SPECS[name].section != "Columns"
    ]
    assert {name: parameters[name].default for name in expected} == {
        name: getattr(Options, name) for name in expected
    }


def test_command_line_has_a_flag_for_each_option(capsys):
    main(["diagnose", "--help"])
    flags = {(spec.flag or name).replace("_", "-") for name, spec in OPTION_SPECS.items()}
    assert flags <= set(re.findall(r"--([\w-]+)", capsys.readouterr().out))


def test_checkpoint_identity_includes_options_that_change_results(tmp_path, monkeypatch):
    X, y = make_linear_data()
    for n_jobs in (1, 2):
        bv.cross_validate(bv.polynomials(1), X, y, checkpoint=tmp_path / "a", n_jobs=n_jobs)
    monkeypatch.setitem(
        OPTION_SPECS, "n_jobs", replace(OPTION_SPECS["n_jobs"], changes_result=True)
    )
    bv.cross_validate(bv.polynomials(1), X, y, checkpoint=tmp_path / "b", n_jobs=1)
    with pytest.raises(bv.InputError, match="differs in: n_jobs"):
        bv.cross_validate(bv.polynomials(1), X, y, checkpoint=tmp_path / "b", n_jobs=2)


def test_a_checkpoint_from_before_an_option_existed_is_recomputed(tmp_path, monkeypatch):
    X, y = make_linear_data()
    bv.cross_validate(bv.polynomials(1), X, y, checkpoint=tmp_path)
    monkeypatch.setitem(
        OPTION_SPECS, "n_jobs", replace(OPTION_SPECS["n_jobs"], changes_result=True)
    )
    result = bv.cross_validate(bv.polynomials(1), X, y, checkpoint=tmp_path)
    assert [note.code for note in result.notes] == ["redone"]
