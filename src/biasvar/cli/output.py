"""The output flags, which print and save a command's result."""

import re
import shlex
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from biasvar.api.base_result import Result, check_destination
from biasvar.cli.streams import print_message, redirect_stdout_to_stderr
from biasvar.utils.atomic_write import WriteError
from biasvar.utils.errors import InputError
from biasvar.utils.options import OPTION_SPECS
from biasvar.utils.record import Record
from biasvar.utils.timing.deadline import Deadline

# The arguments of the running command, which are recorded in its result.
ARGUMENTS: ContextVar[Sequence[str]] = ContextVar("arguments", default=())
# When the running command started, by `time.perf_counter`.
START_TIME: ContextVar[float | None] = ContextVar("start_time", default=None)
# The flags that do not affect a result, with the number of values that each takes.
_RESULT_NEUTRAL_FLAGS = {
    "--json": 0,
    "--out": 1,
    "--new": 1,
    "--predictions": 1,
    "--with-leak": 0,
} | {
    f"--{spec.flag or name}".replace("_", "-"): int(spec.cli_type is not bool)
    for name, spec in OPTION_SPECS.items()
    if not spec.changes_result
}
# The directory part of `path/file.py:object`, alone or in a comma-separated list.
_MODULE_DIRECTORY = re.compile(r"[^,]*[/\\](?=[^,/\\]+\.py:)")
_TEXT_SUFFIXES = (".csv", ".json")
# The time to draw a report, relative to the time to import matplotlib.
DRAWING_TIME_FACTOR = 3


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    json: bool = False
    "Print JSON instead of tables."
    out: Annotated[tuple[Path, ...], Parameter(show_default=False)] = ()
    "Also save to this .html, .png, .svg, .pdf, .csv or .json file. May be repeated."
    view: str | None = None
    "Save only this figure, such as fit or parts, in a .png, .svg or .pdf file."

    def run_and_write(
        self,
        compute_result: Callable[[], Result[Record]],
        *sources: str,
        record_command: bool = True,
        write_extra: Callable[[Any], None] | None = None,
    ) -> None:
        """Check the output paths, compute the result, and then save and print it.

        `sources` are the input files, and `write_extra(result)` writes any further file. If one
        output fails, the others are still written before `InputError` is raised.
        """
        paths = self._check_paths(sources)
        with redirect_stdout_to_stderr():
            result = compute_result()
        if record_command:
            result = replace(result, run=replace(result.run, command=_format_command(sources)))
        failures = self._save(result, paths)
        if write_extra:
            try:
                with redirect_stdout_to_stderr():
                    write_extra(result)
            except InputError as error:
                failures.append(error)
        print(result.to_json() if self.json else f"{result}\n", end="")
        if failures:
            raise InputError(" ".join(map(str, failures)))

    def reserve_time(self, deadline: Deadline) -> Deadline:
        """Return the deadline of the computation, which leaves time to draw the figures."""
        if not deadline.is_finite or all(
            path.suffix.lower() in _TEXT_SUFFIXES for path in self.out
        ):
            return deadline
        # The time of this import, which drawing needs anyway, measures the machine's speed.
        start_time = deadline.clock()
        import_module("matplotlib.figure")
        seconds = DRAWING_TIME_FACTOR * (deadline.clock() - start_time)
        return deadline.reserve_seconds(min(seconds, deadline.remaining_seconds / 2))

    def _check_paths(self, sources: Sequence[str]) -> list[Path]:
        paths = [check_destination(path) for path in self.out]
        for path in paths:
            if any(is_same_file(path, source) for source in sources):
                raise InputError(f"{path} is the input file. Give --out another name.")
        return paths

    def _save(self, result: Result[Record], paths: Sequence[Path]) -> list[InputError]:
        """Save to every path, and return the errors."""
        failures = []
        for path in paths:
            try:
                result.save(path, view=self.view)
            except InputError as error:
                failures.append(error)
            except OSError as error:  # matplotlib also writes caches
                failures.append(WriteError.from_os_error(path, error))
            else:
                print_message(f"Saved {path}")
        return failures


DEFAULT_OUTPUT_FLAGS = OutputFlags()


def is_same_file(path: Path, source: str) -> bool:
    origin = Path("/dev/stdin" if source == "-" else source).expanduser()
    return path.exists() and origin.exists() and path.samefile(origin)


def _format_command(sources: Sequence[str]) -> str:
    """Return the command that reproduces the result, without this machine's directories."""
    arguments = iter(ARGUMENTS.get())
    retained = ["biasvar"]
    for argument in arguments:
        option, equals, value = argument.partition("=")
        if (value_count := _RESULT_NEUTRAL_FLAGS.get(option.replace("_", "-"))) is not None:
            if value_count and not equals:
                next(arguments, None)
        elif argument in sources:
            retained.append(Path(argument).name)
        elif equals and option.startswith("--"):
            retained.append(f"{option}={_MODULE_DIRECTORY.sub('', value)}")
        else:
            retained.append(_MODULE_DIRECTORY.sub("", argument))
    return shlex.join(retained)
