"""Collecting the tuning cases, each with its true values."""

import cases
import faulty_models
import trials
import truths
from joblib import Parallel, delayed
from populations import TUNING

SIZES = (300, 1000, 3000)
REGRESSION_TABLES, CLASSIFICATION_TABLES = {100: 4, 500: 2, 2000: 1}, {100: 2, 500: 1}


def _map_in_parallel(cached, function, jobs):
    return Parallel(-1, batch_size=1)(delayed(cached(function))(*job) for job in jobs)


def collect_simulated(cached):
    """Return the measurements, the truth and, for regression, the truth at 4 times the rows."""
    jobs = []
    for index, problem in enumerate(trials.PROBLEMS["tuning"]):
        is_classification = problem.labels is not None
        for loss in ("brier", "log", "zero_one") if is_classification else ("squared",):
            for n, count in (
                CLASSIFICATION_TABLES if is_classification else REGRESSION_TABLES
            ).items():
                jobs += [(("tuning", index), n, loss, table) for table in range(count)]
    true = _map_in_parallel(
        cached, trials.compute_truth, [(key, n, loss, True) for key, n, loss, _ in jobs]
    )
    future_truths = [
        cached(trials.compute_truth)(key, 4 * n, loss, False) if loss == "squared" else None
        for key, n, loss, _ in jobs
    ]
    measurements = _map_in_parallel(cached, cases.measure_simulated, jobs)
    return list(zip(measurements, true, future_truths, strict=True))


def collect_real(cached):
    """Return the measurements, the true errors at 1 and 4 times the rows, and the lowest error."""
    min_errors = dict(
        zip(TUNING, _map_in_parallel(cached, truths.compute_min_error, zip(TUNING)), strict=True)
    )
    jobs = [(p, n, draw) for p in TUNING for n in SIZES for draw in range(1 + (n < 3000))]
    measurements = _map_in_parallel(cached, cases.measure_real, jobs)
    return [(*case, min_errors[job[0]]) for case, job in zip(measurements, jobs, strict=True)]


def collect_remedies(cached):
    jobs = [
        (population, SIZES[(index + shift) % 3], fault, index // 3)
        for index, population in enumerate(TUNING)
        for shift, fault in enumerate(faulty_models.FAULTS)
    ]
    return _map_in_parallel(cached, cases.measure_remedies, jobs)
