"""Starting workers before a diagnosis needs them, so that their imports overlap the caller's."""

from importlib import import_module

from biasvar.fitting.execution.process_state import resolve_n_jobs
from biasvar.fitting.execution.processes import prestart_workers
from biasvar.utils.options import Options

# The blend has 15 blocks on most tables, and the calling process takes one of them.
MAX_WORKER_COUNT = 14
_BLEND_MODULES = ("biasvar.evaluation.noise.reference_ensemble", "biasvar.fitting.engines.blend")


def start_blend_workers(options: Options) -> None:
    """Start the local workers that `options` allow, for a call that will fit the blend."""
    if options.client is None and options.n_jobs != 1:
        import_module("joblib")  # With it loaded, the core count respects a container's quota.
        worker_count = min(resolve_n_jobs(options.n_jobs) - 1, MAX_WORKER_COUNT)
        prestart_workers(worker_count, _BLEND_MODULES)
