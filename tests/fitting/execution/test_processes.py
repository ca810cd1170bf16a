"""Local worker processes: their results, failures and lifetime."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from helpers import get_note_text
from slow_models import Slow, read_fit_pids, require_workers, wait_until

import biasvar as bv
from biasvar.cli.main import main
from biasvar.fitting.execution.block_queue import BlockQueue
from biasvar.fitting.execution.job import Block
from biasvar.fitting.execution.processes import run_on_processes
from biasvar.fitting.execution.runner import Runner

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("payload")]
X, Y = bv.PROBLEMS["friedman1"].sample(40)
TESTS_DIRECTORY = str(Path(__file__).parents[2])


def make_environment(*import_paths, **variables):
    paths = [*import_paths, TESTS_DIRECTORY, *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | variables | {"PYTHONPATH": os.pathsep.join(paths)}


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def cross_validate_on_workers(model):
    """Return the result of `model` on workers, after comparing it with a serial run of `Slow`."""
    with require_workers():
        result = bv.cross_validate({"model": model}, X, Y, n_jobs=2)
    assert result.rows == bv.cross_validate({"model": Slow()}, X, Y, n_jobs=1).rows
    return result


class Noisy(Slow):
    def fit(self, X, y):
        print("printed by Python")
        os.write(1, b"printed by compiled code\n")
        super().fit(X, y)


class Unpicklable(Slow):
    def __deepcopy__(self, memo):
        return Unpicklable()

    def __reduce__(self):
        raise TypeError("holds a connection")


class Crashing(Slow):
    """Ends any process but the one that created it."""

    def __init__(self):
        super().__init__()
        self.parent_pid = os.getpid()

    def fit(self, X, y):
        super().fit(X, y)
        if os.getpid() != self.parent_pid:
            os._exit(1)


@pytest.mark.falls_back("died")
def test_a_dead_workers_blocks_run_in_the_caller_with_a_note():
    assert "died" in get_note_text(cross_validate_on_workers(Crashing()), "worker_fallback")


def test_a_worker_is_reused_and_its_model_may_print(tmp_path, monkeypatch):
    monkeypatch.setenv("FIT_LOG", str(tmp_path))
    for _ in range(2):
        assert "this took a while" in get_note_text(cross_validate_on_workers(Noisy()), "warning")
    assert len(set(read_fit_pids(tmp_path)) - {os.getpid()}) == 1


@pytest.mark.falls_back("cannot be sent")
def test_an_unpicklable_model_runs_in_the_caller_with_a_note():
    result = cross_validate_on_workers(Unpicklable())
    assert "holds a connection" in get_note_text(result, "worker_fallback")


def test_the_reference_ensemble_is_identical_on_a_worker(monkeypatch):
    class StopRun(BaseException):
        pass

    def capture_jobs(runner, jobs, *arguments):
        raise StopRun(jobs)

    # Without `noise`, the last job fits the reference ensemble. Two of its blocks are enough.
    monkeypatch.setattr(Runner, "run", capture_jobs)
    with pytest.raises(StopRun) as stopped:
        bv.decompose(Slow(), X[:, :2], Y)
    job = stopped.value.args[0][-1]
    assert len(job.engine.grid) > 1
    jobs, blocks = [job], [Block(0, 0), Block(0, 1)]
    actual, expected = {}, {}
    with require_workers(), closing(BlockQueue(jobs, blocks, actual.update)) as queue:
        run_on_processes(queue, process_count=2, thread_count=1)
    BlockQueue(jobs, blocks[1:], expected.update).run(thread_count=1)
    assert queue.fallback_causes == []
    assert actual[blocks[1]].is_close(expected[blocks[1]], rtol=0)


def run_and_interrupt(command, signal_number, fit_log, checkpoint):
    """Signal `command` once a worker has fitted and a file is saved. Return status and stderr."""
    fit_log.mkdir()
    file_count = len(list(checkpoint.glob("*.npz")))
    with subprocess.Popen(
        [sys.executable, "-m", "biasvar", *command, "--n-jobs", "2"],
        env=make_environment(FIT_LOG=str(fit_log), FIT_SECONDS="0.1"),
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background passes on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        wait_until(lambda: len(set(read_fit_pids(fit_log))) == 2)
        wait_until(lambda: len(list(checkpoint.glob("*.npz"))) > file_count)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal_number)
        stderr = process.communicate(timeout=30)[1]
    wait_until(lambda: all(map(has_exited, children)), timeout=10)
    return process.returncode, stderr


def test_interrupted_runs_leave_no_worker_and_resume_to_the_same_result(
    tmp_path, monkeypatch, capsys
):
    checkpoint, round_count = tmp_path / "saved", 499
    command = ["simulate", "sine", "--model", "slow_models:Slow", "--n-rounds", str(round_count)]
    command += ["--json", "--checkpoint", str(checkpoint)]
    run_and_interrupt(command, signal.SIGKILL, tmp_path / "fits-1", checkpoint)
    status, stderr = run_and_interrupt(command, signal.SIGINT, tmp_path / "fits-2", checkpoint)
    assert status == 130
    assert "Traceback" not in stderr

    expected = bv.simulate({"Slow": Slow()}, "sine", n_rounds=round_count, n_jobs=1)
    (tmp_path / "fits-3").mkdir()
    monkeypatch.setenv("FIT_LOG", str(tmp_path / "fits-3"))
    assert main([*command, "--n-jobs", "1"]) == 0
    output = json.loads(capsys.readouterr().out)
    assert output["rows"] == expected.to_dict()["rows"]
    assert {note["code"] for note in output["notes"]} == {"resumed", "warning"}
    # The kill loses about one second, which is 20 fits. Checks and unfinished blocks add a few.
    assert len(list(tmp_path.glob("fits-*/*"))) <= round_count + 40


def test_a_program_does_not_wait_for_a_worker_that_is_starting(tmp_path):
    """The worker never finishes starting, so waiting for it would hang."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\nif os.environ.get('STALL'): time.sleep(600)"
    )
    script = """
import os, psutil, biasvar as bv, slow_models
os.environ["STALL"] = "1"
while not psutil.Process().children():
    bv.simulate(slow_models.Slow(0.05), "sine", n_rounds=6, n_jobs=2)
print(psutil.Process().children()[0].pid)
"""
    options = {"env": make_environment(str(tmp_path)), "capture_output": True, "timeout": 120}
    completed = subprocess.run([sys.executable, "-c", script], **options)
    assert (completed.returncode, completed.stderr) == (0, b"")
    assert not psutil.pid_exists(int(completed.stdout))


@pytest.mark.parametrize(
    "call",
    [
        "bv.diagnose(np.ones(100), np.ones(100), n_jobs=2)",
        "main(['diagnose', 'absent.csv', '--target', 'y', '--n-jobs', '2'])",
    ],
)
def test_a_diagnosis_starts_its_workers_before_its_own_imports(call):
    script = f"""
import sys, numpy as np, biasvar as bv
from biasvar.cli.main import main
from biasvar.fitting.execution import processes
processes.Popen = lambda *_, **__: sys.exit(str({{"pandas", "sklearn"}} & sys.modules.keys()))
{call}
"""
    completed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert completed.stderr == "set()\n"
