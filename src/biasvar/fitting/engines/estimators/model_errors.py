"""Separating a model's errors, which fail one candidate, from our own bugs, which end the run."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb

from biasvar.models.markers import InternalEstimator
from biasvar.utils.errors import InputError

MAX_MESSAGE_LENGTH = 300


class ModelError(Exception):
    """A model raised an exception or returned invalid predictions. The message gives the cause."""


@contextmanager
def wrap_model_errors() -> Iterator[None]:
    """Convert any exception from a model's code to `ModelError`.

    An exception from an `InternalEstimator` inside the model propagates unchanged, unless it is an
    `InputError` or a `MemoryError`.
    """
    try:
        yield
    except Exception as error:
        if _is_internal_error(error) and not isinstance(error, InputError | MemoryError):
            raise
        raise ModelError(_describe_error(error)) from error


@contextmanager
def wrap_output_errors() -> Iterator[None]:
    """Convert an `InputError` from our validation of a model's output to `ModelError`."""
    try:
        yield
    except InputError as error:
        raise ModelError(_describe_error(error)) from error


def _is_internal_error(error: Exception) -> bool:
    """Return whether `error` passed through a method of an `InternalEstimator`."""
    instances = (frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__))
    # `isinstance` would read `__class__`, which a user's proxy object may override.
    return any(issubclass(type(instance), InternalEstimator) for instance in instances)


def _describe_error(error: Exception) -> str:
    first_line = str(error).strip().split("\n")[0]
    text = " ".join(first_line.split())[:MAX_MESSAGE_LENGTH]
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
