"""Fitting candidates to the folds of a splitter."""

from functools import partial

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.splits import FoldSplitter, LeaveOneOutSplitter, concatenate_rows
from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.evaluation.job_runner import get_data_identity, run_jobs
from biasvar.evaluation.outcomes import collect_successful_scores
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.execution.job import Block, BlockResult
from biasvar.fitting.jobs.fold_accumulator import FoldScores
from biasvar.fitting.jobs.fold_job import FoldJob, LeaveOneOutJob, ValidationJob
from biasvar.fitting.jobs.out_of_fold import RowRetention
from biasvar.utils.timing.schedule import Schedule

type Splitter = FoldSplitter | LeaveOneOutSplitter


def score_folds(
    candidates: CandidateSet,
    data: Dataset,
    splitter: Splitter,
    stage: str,
    retention: RowRetention,
    log: BlockLog,
) -> dict[str, FoldScores]:
    """Return the scores of the candidates that never failed, and record the rest in `log`."""
    jobs, results = run_fold_jobs(candidates, data, splitter, stage, retention)
    return collect_successful_scores(jobs, results, log)


def run_fold_jobs(
    candidates: CandidateSet,
    data: Dataset,
    splitter: Splitter,
    stage: str,
    retention: RowRetention,
    schedule: Schedule[Block] | None = None,
) -> tuple[list[ValidationJob], list[BlockResult]]:
    """Run one job for each engine, and return the jobs with their results.

    A `schedule` must have one increment for each engine, in order. It may omit the last ones.
    """
    jobs = build_fold_jobs(candidates, data, splitter, retention)
    results = run_jobs(candidates, jobs, stage, partial(_get_identity, data, splitter), schedule)
    return jobs[: len(results)], results


def build_fold_jobs(
    candidates: CandidateSet, data: Dataset, splitter: Splitter, retention: RowRetention
) -> list[ValidationJob]:
    loss, seed = candidates.loss, candidates.options.seed
    return [
        FoldJob(engine, data, loss, seed, splitter, retention)
        if isinstance(splitter, FoldSplitter)
        else LeaveOneOutJob(engine, data, loss, seed, retention)
        for engine in candidates.engines
    ]


def _get_identity(data: Dataset, splitter: Splitter) -> dict[str, object]:
    from biasvar.data.fingerprint import compute_fingerprint

    splits = splitter.splits if isinstance(splitter, FoldSplitter) else ()
    return get_data_identity(data) | {
        "splitting": splitter.description,
        "the folds": ([split.test for split in splits], splitter.n_train),
        "the training rows": [compute_fingerprint(concatenate_rows(s.train)) for s in splits],
    }
