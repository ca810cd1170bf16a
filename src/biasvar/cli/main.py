"""The `biasvar` command."""

import sys
import time
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from biasvar.cli import lab_commands
from biasvar.cli.output import ARGUMENTS, START_TIME
from biasvar.cli.streams import guard_streams, print_message
from biasvar.utils.atomic_write import WriteError
from biasvar.utils.errors import InputError
from biasvar.utils.startup import configure_interpreter
from biasvar.utils.version import __version__
lazy from biasvar.cli import commands

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

HELP = """Find out why a model is wrong, and what to do next.

For example:

    biasvar diagnose example:diabetes --target progression
    biasvar select calibration.csv --target signal --degrees 1-6
    biasvar lab tradeoff --out tradeoff.html
"""


def build_app(only_labs: bool) -> App:
    app = App(
        name="biasvar",
        help=HELP,
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    if not only_labs:  # importing these commands would add 10% to a lab's run time
        names = ("diagnose", "shift", "cv", "select", "decompose", "curve", "simulate", "show")
        for position, name in enumerate(names):
            app.command(getattr(commands, name), sort_key=position)
    lab = App(name="lab", help="Run a classroom exercise.", sort_key=10)
    for exercise in (lab_commands.tradeoff, lab_commands.kfold, lab_commands.slope):
        lab.command(exercise)
    app.command(lab)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or in `sys.argv`, and return the exit status."""
    START_TIME.set(time.perf_counter())
    if arguments is None:  # the command is the whole process
        configure_interpreter()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    ARGUMENTS.set(arguments)
    with guard_streams() as output:
        status = _run_command(arguments)
        output.flush()
        if isinstance(output.error, BrokenPipeError):
            return status or EXIT_BROKEN_PIPE
        if output.error is not None:
            hint = "Send it elsewhere, or use --out."
            return _report_error(
                str(WriteError.from_os_error("standard output", output.error, hint)), EXIT_BAD_INPUT
            )
        return status


def _run_command(arguments: list[str]) -> int:
    try:
        build_app(only_labs=arguments[:1] == ["lab"])(
            arguments, exit_on_error=False, print_error=False
        )
    except CycloptsError as error:
        if isinstance(error.__cause__, InputError):
            return _report_error(str(error.__cause__), EXIT_BAD_INPUT)
        return _report_error(f"{error} See --help.", EXIT_BAD_INPUT)
    except InputError as error:
        return _report_error(str(error), EXIT_BAD_INPUT)
    except MemoryError:
        return _report_error(
            "Out of memory. Use fewer rows or columns, or --n-jobs 1.", EXIT_BAD_INPUT
        )
    except KeyboardInterrupt as interruption:
        resumable = any(argument.startswith("--checkpoint") for argument in arguments)
        # The run adds a note if its checkpoint could not be written.
        notes = getattr(interruption, "__notes__", ["The same command resumes."] * resumable)
        return _report_error(" ".join(["Interrupted.", *notes]), EXIT_INTERRUPTED)
    return 0


def _report_error(message: str, status: int) -> int:
    print_message(f"biasvar: {message}")
    return status
