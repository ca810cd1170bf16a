"""Full disks, closed streams, integer flags, and the command that a result records."""

import errno
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import biasvar as bv
from biasvar.cli.main import main
from biasvar.utils.timing import progress

COMMAND = ["simulate", "sine", "--degrees", "1-2", "--n-rounds", "5", "--json"]
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def rows():
    return bv.simulate(bv.polynomials([1, 2]), "sine", n_rounds=5).to_dict()["rows"]


@pytest.fixture
def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def run_python(*arguments, redirection="", **streams):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, text=True, **streams)


def run_with_two_outputs(**options):
    return run_python("-m", "biasvar", *COMMAND, "--out", "a.json", "--out", "b.json", **options)


def load_saved_rows():
    return [bv.load(name).to_dict()["rows"] for name in ("a.json", "b.json")]


@pytest.mark.parametrize(
    ("number", "hint"), [(errno.ENOSPC, "Free some space"), (errno.EDQUOT, "quota")]
)
def test_one_full_destination_does_not_prevent_the_others(monkeypatch, capsys, rows, number, hint):
    def fail_once(descriptor):
        monkeypatch.setattr(os, "fsync", lambda _: None)
        raise OSError(number, os.strerror(number))

    Path("a.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fail_once)
    assert main([*COMMAND, "--out", "a.json", "--out", "b.json"]) == 2
    printed = capsys.readouterr()
    assert json.loads(printed.out)["rows"] == bv.load("b.json").to_dict()["rows"] == rows
    assert f"a.json: {os.strerror(number)}." in printed.err
    assert hint in printed.err
    assert Path("a.json").read_text() == "old"


@pytest.mark.parametrize(
    ("redirection", "cause"),
    [pytest.param(">/dev/full", "No space left", marks=needs_full_device), (">&-", "it is closed")],
)
def test_an_unusable_standard_output_loses_no_file(rows, redirection, cause):
    run = run_with_two_outputs(redirection=redirection)
    assert (run.returncode, load_saved_rows()) == (2, [rows, rows])
    assert run.stderr.splitlines()[2].startswith(f"biasvar: Cannot write standard output: {cause}")
    assert len(run.stderr.splitlines()) == 3


@pytest.mark.parametrize(
    "redirection", ["2>&- <&-", pytest.param("2>/dev/full", marks=needs_full_device)]
)
def test_an_unusable_standard_error_changes_nothing(rows, redirection):
    run = run_with_two_outputs(redirection=redirection)
    assert (run.returncode, json.loads(run.stdout)["rows"], load_saved_rows()) == (
        0,
        rows,
        [rows, rows],
    )


@pytest.mark.parametrize(("stream", "status"), [("stdout", 141), ("stderr", 0)])
def test_a_broken_pipe_loses_no_file(rows, broken_pipe, stream, status):
    run = run_with_two_outputs(**{stream: broken_pipe})
    assert (run.returncode, load_saved_rows()) == (status, [rows, rows])
    assert "Error" not in (run.stderr or "")


def test_an_error_message_never_goes_to_standard_output():
    run = run_python("-m", "biasvar", "show", "absent.json", redirection="2>&-")
    assert (run.returncode, run.stdout) == (2, "")


def test_what_compiled_code_prints_stays_out_of_the_json(capfd):
    Path("loud.py").write_text(
        "import os, biasvar\n"
        "problem = biasvar.Problem(lambda x: os.write(1, b'noise') * x, 1.0, (0, 1))"
    )
    assert main(["simulate", "loud.py:problem", *COMMAND[2:]]) == 0
    assert json.loads(capfd.readouterr().out)["kind"] == "Decomposition"


@pytest.mark.parametrize("show_progress", [None, True])
@pytest.mark.parametrize("stream", [None, io.StringIO()])
def test_progress_needs_no_standard_error(capsys, monkeypatch, rows, stream, show_progress):
    if stream is not None:
        stream.close()
    with monkeypatch.context() as patch:
        patch.setattr(progress, "DELAY_SECONDS", 0)
        patch.setattr(sys, "stderr", stream)
        result = bv.simulate(bv.polynomials([1, 2]), "sine", n_rounds=5, progress=show_progress)
    assert (result.to_dict()["rows"], capsys.readouterr().out) == (rows, "")


def test_progress_into_a_broken_pipe_keeps_the_exit_status(broken_pipe):
    script = (
        "import biasvar\n"
        "from biasvar.utils.timing import progress\n"
        "progress.DELAY_SECONDS = 0\n"
        "biasvar.simulate(biasvar.polynomials(1), 'sine', progress=True)"
    )
    assert run_python("-c", script, stderr=broken_pipe).returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        "simulate sine --seed 1.7",
        "simulate sine --seed=1.7",
        "simulate sine --n-jobs -1.5",
        "simulate sine --n_rounds 25e-1",
        "simulate sine --n-train inf",
        "cv a.csv --target y --header-row 1.5",
        "select a.csv --target y --outer-cv 2.5",
        "lab kfold --cv 2.5",
        "lab slope --m 5.5",
    ],
)
def test_integer_flags_reject_fractions(capsys, command):
    assert main(command.split()) == 2
    option, value = command.replace("=", " ").split()[-2:]
    assert capsys.readouterr().err == f"biasvar: {option} takes an integer, not {value}.\n"


def test_other_numbers_are_accepted(capsys):
    assert main([*COMMAND, "--noise-std", "1.5", "--n-train", "20.0"]) == 0
    row = json.loads(capsys.readouterr().out)["rows"][0]
    assert (row["noise"], row["n_train"]) == (2.25, 20)


@pytest.mark.parametrize(
    "model",
    ["--model {0}/own.py:model", "--model={0}/own.py:model", "--model tree,{0}/own.py:model"],
)
def test_the_recorded_command_has_no_directory(tmp_path, capsys, model):
    Path("own.py").write_text(
        "import biasvar, sklearn.dummy\n"
        "model, problem = sklearn.dummy.DummyRegressor(), biasvar.PROBLEMS['sine']"
    )
    command = f"simulate {{0}}/own.py:problem {model} --n-rounds 2"
    arguments = [argument.format(tmp_path) for argument in command.split()]
    assert main([*arguments, "--json", f"--checkpoint={tmp_path}/checkpoint", "--n_jobs", "1"]) == 0
    recorded = json.loads(capsys.readouterr().out)["run"]["command"]
    assert recorded == "biasvar " + command.replace("{0}/", "")
