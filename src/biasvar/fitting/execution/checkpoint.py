"""Saving finished blocks, and deciding which saved blocks are still valid.

A checkpoint is a directory of `.npz` files, each with some blocks' arrays and a JSON header. The
newest header gives each job a token. Only blocks with that token count, so stale ones never return.
"""

import io
import json
import sys
import threading
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from biasvar.data.fingerprint import compute_fingerprint
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.job import FIRST_STAGE, Block, BlockResult, FitJob, Jobs, Results
from biasvar.fitting.execution.user_code import CodeScanner
from biasvar.utils.atomic_write import WriteError, check_writable, write_atomically
from biasvar.utils.errors import InputError, Note, format_list
from biasvar.utils.version import get_versions

FORMAT_VERSION = 3
SAVE_INTERVAL_SECONDS = 1.0
RESUME_RTOL = 1e-9


class Checkpoint:
    """The checkpoint of one stage. Call `restore`, `add` for each batch, and finally `close`."""

    def __init__(self, path: Path, stage: str, jobs: Jobs, identity: Mapping[str, object]) -> None:
        self._path, self._stage, self._jobs = path, stage, jobs
        loaded = {"scipy", "sklearn", "pandas", "polars"} & sys.modules.keys()
        self._header: dict[str, Any] = {
            "format": FORMAT_VERSION,
            "sequence": 0,
            "identity": {
                name: value if isinstance(value, str | int) else [compute_fingerprint(value)]
                for name, value in identity.items()
            },
            "versions": get_versions() | {name: sys.modules[name].__version__ for name in loaded},
            "jobs": [{"token": uuid.uuid4().hex} for _ in jobs],
        }
        self._digests = [_hash_dependencies(job) for job in jobs]
        self._unsaved: Results = {}
        self._lock = threading.Lock()
        self.notes: list[Note] = []
        # Why some blocks could not be saved. The run continues without saving them.
        self.failure: WriteError | None = None
        try:
            with suppress(OSError):  # The check reports the cause.
                path.mkdir(parents=True, exist_ok=True)
            check_writable(path / "checkpoint")
        except WriteError as error:
            # On a full disk saved blocks can still be read, and earlier stages must not be lost.
            if stage == FIRST_STAGE and not (error.is_out_of_space and any(path.glob("*.npz"))):
                raise
            self.failure = error

    def restore(self, execute: Callable[[list[Block], Callable[[Results], None]], None]) -> Results:
        """Return the valid blocks. As a check, `execute` recomputes one saved block of each job."""
        paths = self._path.glob(f"{self._stage}.*.npz")
        if not (headers := [header for path in paths if (header := _read_file(path))]):
            return {}
        newest = max(headers, key=lambda header: (header["format"], header["sequence"]))
        self._header["sequence"] = newest["sequence"]
        tokens = [job["token"] for job in newest["jobs"]]
        records = [r for header in headers for r in header["blocks"] if r.get("token") in tokens]
        if changes := self._compare_runs(newest):
            self._report(0, len(records), dict.fromkeys(range(len(self._jobs)), changes))
            return {}
        saved = {Block(tokens.index(r["token"]), r["index"]): r["result"] for r in records}
        last_indices = {job: min(index, len(self._jobs[job]) - 1) for job, index in sorted(saved)}
        probes: Results = {}
        execute([Block(*item) for item in last_indices.items()], probes.update)
        stale = {}
        for block, result in sorted(probes.items()):
            if changes := self._compare_digests(block.job_index, newest["jobs"][block.job_index]):
                stale[block.job_index] = changes
            elif not result.is_close(saved[block], RESUME_RTOL):
                stale[block.job_index] = ["the result of a recomputed block"]
            else:
                self._header["jobs"][block.job_index] = newest["jobs"][block.job_index]
        valid = {block: result for block, result in saved.items() if block.job_index not in stale}
        self._report(len(valid), len(saved) - len(valid), stale)
        self.add({block: result for block, result in probes.items() if block not in valid})
        return probes | valid

    def add(self, results: Results) -> None:
        for index, _ in results:
            if "digests" not in (header := self._header["jobs"][index]):
                header.update(digests=self._digests[index], volatile=self._find_volatile(index))
        with self._lock:
            if results and not self._unsaved:
                timer = threading.Timer(SAVE_INTERVAL_SECONDS, self._save)
                timer.daemon = True
                timer.start()
            self._unsaved |= results

    def close(self) -> None:
        self._save()
        if self.failure:
            cause = str(self.failure).rpartition(": ")[2]  # A result must hold no local path.
            message = f"Some blocks could not be saved in the checkpoint: {cause}"
            self.notes.append(Note("checkpoint_unsaved", message))
            if isinstance(interruption := sys.exception(), KeyboardInterrupt):
                interruption.add_note(message)

    def _compare_runs(self, header: dict[str, Any]) -> list[str]:
        """Return the changes that make all saved blocks stale, or refuse a different run's."""
        if header["format"] > FORMAT_VERSION:
            raise InputError(f"The checkpoint in {self._path} needs a newer biasvar.")
        if header["format"] < FORMAT_VERSION:
            return ["the checkpoint format"]
        versions = self._header["versions"]  # Another version may compute another identity.
        if names := [n for n, v in header["versions"].items() if versions.get(n, v) != v]:
            return [f"the version of {name}" for name in names]
        old, new = header["identity"], self._header["identity"]
        conflicts = [
            name if isinstance(new[name], list) else f"{name} (was {old[name]}, now {new[name]})"
            for name in new
            if old.get(name, new[name]) != new[name]
        ]
        # A later stage may differ because edited code led an earlier one to select another model.
        if conflicts and self._stage == FIRST_STAGE:
            raise InputError(
                f"The checkpoint in {self._path} is from another run. It differs in: "
                f"{format_list(conflicts)}. Use another directory, or delete this one to restart."
            )
        is_same = old == new and len(header["jobs"]) == len(self._jobs)
        return [] if is_same else conflicts or ["the options or engines"]

    def _compare_digests(self, index: int, job_header: dict[str, Any]) -> list[str]:
        names = {name for name, _ in job_header["digests"].items() ^ self._digests[index].items()}
        return sorted(names.difference(job_header["volatile"], self._find_volatile(index)))

    def _find_volatile(self, index: int) -> list[str]:
        """Return the dependencies that a job's own fits have changed, such as a counter."""
        differences = _hash_dependencies(self._jobs[index]).items() ^ self._digests[index].items()
        return [name for name, _ in differences]

    def _report(self, valid_count: int, stale_count: int, changes: dict[int, list[str]]) -> None:
        if valid_count:
            counts = f"{valid_count:,} of {sum(map(len, self._jobs)):,}"
            self.notes.append(Note("resumed", f"Reused {counts} blocks from the checkpoint."))
        if stale_count:
            labels = {label: 0 for i in changes for label in self._jobs[i].engine.grid.labels}
            causes = {cause: 0 for job_changes in changes.values() for cause in job_changes}
            message = (
                f"Recomputed {stale_count:,} saved blocks, for {format_list(labels, 4)}. "
                f"Changed since they were saved: {format_list(causes, 4)}."
            )
            self.notes.append(Note("redone", message))

    def _save(self) -> None:
        with self._lock:
            if self._unsaved:
                self._header["sequence"] += 1
                name = f"{self._stage}.{self._header['sequence']:09d}.{uuid.uuid4().hex[:8]}.npz"
                try:
                    write_atomically(self._path / name, _serialize(self._header, self._unsaved))
                except WriteError as error:
                    self.failure = error
                self._unsaved.clear()


def _serialize(header: dict[str, Any], results: Results) -> bytes:
    records: list[dict[str, object]] = []
    arrays: dict[str, Any] = {}
    for (job_index, index), (summary, log) in results.items():
        arrays |= {f"{len(records)}.{name}": array for name, array in summary.items()}
        notes = [(note.code, note.message, labels) for note, labels in log.notes.items()]
        key = {"token": header["jobs"][job_index]["token"], "index": index}
        records.append(key | {"arrays": [*summary], "failures": log.failures, "notes": notes})
    text, file = json.dumps(header | {"blocks": records}), io.BytesIO()
    np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    return file.getvalue()


def _read_file(path: Path) -> Any:
    """Return a file's header with each block's result, or None if the file is damaged."""
    # A zip file has checksums, but reading a damaged one raises many kinds of error.
    with suppress(Exception), path.open("rb") as file, np.load(file) as archive:
        header = json.loads(archive["header"].tobytes())
        if header["format"] != FORMAT_VERSION:  # Its blocks are only counted.
            return {"sequence": 0, "jobs": [{"token": None}], "blocks": []} | header
        for number, record in enumerate(header["blocks"]):
            summary = {name: archive[f"{number}.{name}"] for name in record["arrays"]}
            notes = {Note(code, message): labels for code, message, labels in record["notes"]}
            record["result"] = BlockResult(summary, BlockLog("", record["failures"], notes))
        return header


def _hash_dependencies(job: FitJob[object]) -> dict[str, int]:
    """Return named digests of what the blocks depend on, besides the run's identity."""
    roots: dict[str, object] = {"the callbacks": job.callbacks, "the number of blocks": len(job)}
    if job.problem:
        roots["the problem"] = [job.problem.f, job.problem.noise_std, job.problem.sampler]
    if (grid := job.engine.grid).runs_user_code:
        # A new estimator lacks the fitted state that a fit would discard anyway.
        roots["a model's state"] = [grid.build_estimator(0), grid.values]
        roots["scikit-learn's settings"] = sys.modules["sklearn"].get_config()
    if hasattr(job.X, "iloc"):
        roots["the index"] = compute_fingerprint(job.X.index.to_numpy())
    dtypes = job.X.dtypes if hasattr(job.X, "dtypes") else [job.X.dtype]
    # A categorical dtype holds its categories and their order.
    roots["the dtypes"] = [d if hasattr(d, "categories") else str(d) for d in dtypes]
    return CodeScanner(roots).digests
