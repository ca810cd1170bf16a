"""The thread limit of one fit, for libraries that ignore process-wide limits."""

from contextvars import ContextVar

# Set while blocks run. None outside a run, where a model's own setting applies.
THREADS: ContextVar[int | None] = ContextVar("threads", default=None)
