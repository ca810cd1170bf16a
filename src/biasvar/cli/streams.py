"""Protection of a command's result from closed, broken or shared standard streams."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TextIO, cast

from biasvar.results.formatting import escape_unprintable

STDIN, STDOUT, STDERR = range(3)


class GuardedStream:
    """A standard stream that records its first write error, and discards later output."""

    def __init__(self, stream: TextIO, *, was_closed: bool = False) -> None:
        self._stream = stream
        self._was_closed = was_closed
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if self._was_closed:
            self.error = OSError(errno.EBADF, "it is closed")
        self._call_guarded(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._call_guarded(self._stream.flush)

    def _call_guarded(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            self.error = self.error or error
            # Python would otherwise flush the buffer again at exit, and print an error.
            with suppress(io.UnsupportedOperation):
                _redirect_to_null(self._stream.fileno())


@contextmanager
def guard_streams() -> Iterator[GuardedStream]:
    """Prevent closed, broken or full standard streams from aborting. Yield the guarded stdout."""
    for descriptor in (STDIN, STDOUT, STDERR):
        try:
            os.fstat(descriptor)
        except OSError:  # the next file opened would otherwise get this descriptor
            _redirect_to_null(descriptor)
    with ExitStack() as stack:
        devnull = stack.enter_context(Path(os.devnull).open("w", errors="replace"))
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        output = GuardedStream(sys.stdout or devnull, was_closed=sys.stdout is None)
        messages = GuardedStream(sys.stderr or devnull)
        stack.enter_context(redirect_stdout(cast(TextIO, output)))
        stack.enter_context(redirect_stderr(cast(TextIO, messages)))
        stack.callback(messages.flush)
        stack.callback(output.flush)
        yield output


def _redirect_to_null(descriptor: int) -> None:
    devnull = os.open(os.devnull, os.O_RDWR)
    if devnull != descriptor:
        os.dup2(devnull, descriptor)
        os.close(devnull)
    os.set_inheritable(descriptor, True)


@contextmanager
def redirect_stdout_to_stderr() -> Iterator[None]:
    """Keep what a model prints out of the result, even from compiled code or a worker process."""
    sys.stdout.flush()
    saved_stdout = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved_stdout, STDOUT)
        os.close(saved_stdout)


def print_message(message: str) -> None:
    print(escape_unprintable(message), file=sys.stderr)


def print_closing_messages(lines: list[str]) -> None:
    """Print any `lines` after all standard output, where a long result cannot hide them."""
    if lines:
        sys.stdout.flush()
        for line in ["", *lines]:
            print_message(line)
