"""Measurements on the tuning problems that do not depend on any calibrated constant."""

import warnings
from dataclasses import replace
from types import SimpleNamespace

import faulty_models
import numpy as np
import trials
import truths

from biasvar.diagnostics.diagnosis import diagnose_decomposition
from biasvar.diagnostics.model_choice import build_candidate_fit
from biasvar.evaluation.decomposition.method_selection import decompose_table
from biasvar.evaluation.default_models import build_diagnosis_comparison
from biasvar.evaluation.final_estimator.final_fit import FinalFit
from biasvar.evaluation.noise.estimation import estimate_from_reference
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.losses import BRIER, SQUARED
from biasvar.models.model_resolution import resolve_grids
from biasvar.utils.options import Options


def _build_comparison(models, X, y, **options):
    return build_diagnosis_comparison(models, X, y, Options(n_jobs=1, progress=False, **options))


def _drop_row_arrays(scores):
    return replace(scores, out_of_fold=OutOfFoldLosses(None, None), paired=None)


def _extract_measurements(decomposition):
    """Return the estimator without its rows, and the inputs of `estimate_from_reference`."""
    estimator, ensemble = decomposition.estimator, decomposition.fits.reference_ensemble
    is_classification = ensemble.layout.is_classification
    losses = (ensemble.loss, BRIER if is_classification else SQUARED)
    blend = [_drop_row_arrays(*ensemble.blend.compute_scores(loss)) for loss in losses]
    scores = {label: _drop_row_arrays(scores) for label, scores in estimator.scores.items()}
    return SimpleNamespace(
        estimator=replace(estimator, scores=scores),
        blend=(*blend, is_classification, ensemble.find_unread_columns()),
    )


def build_estimator(measured):
    """Return the component estimator under the current constants."""
    estimator = measured.estimator
    is_estimated = estimator.noise_source == "estimated"
    noise = estimate_from_reference(*measured.blend) if is_estimated else estimator.measured_noise
    return replace(estimator, measured_noise=noise)


def measure_simulated(key, n, loss, table):
    problem = trials.get_problem(key)
    X, y = problem.sample(n, seed=n + table)
    comparison = _build_comparison(trials.build_learners(problem), X, y, loss=loss, seed=table)
    return _extract_measurements(decompose_table(comparison, None, with_blend=True))


def measure_real(population, n, draw):
    """Return the measurements, and the blend's true error at `n` and, if small, at 4 times `n`."""
    comparison = _build_comparison(
        None, *population.sample(n, draw), task=population.task, seed=draw
    )
    decomposition = decompose_table(comparison, None, with_blend=True)
    model = build_candidate_fit(comparison, decomposition.fits, "blend").fit_model()
    future_error = None
    current_error = truths.compute_true_error(model, population)
    if n <= 1000 and 4 * n <= len(population.get_training_pool()[1]):
        future_error = truths.compute_true_error(
            model.fit(*population.sample(4 * n, draw)), population
        )
    return _extract_measurements(decomposition), current_error, future_error


def measure_remedies(population, n, fault, model_index):
    """Return each remedy's code, its measured ratio of errors and the true ratio."""
    if (
        model := faulty_models.build_model(fault, population.is_classification, model_index)
    ) is None:
        return []
    with warnings.catch_warnings(action="ignore"):
        comparison = _build_comparison(model, *population.sample(n), task=population.task)

        decomposition = decompose_table(comparison, None, with_blend=True)

        def compute_error(model):
            fitted = FinalFit.from_comparison(comparison, *resolve_grids(model)).fit_model()
            return truths.compute_true_error(fitted, population)

        before, remedies = (
            compute_error(model),
            diagnose_decomposition(decomposition, True, "main").findings.remedies,
        )
        return [
            (entry.remedy.code, entry.paired, compute_error(entry.remedy.build_model()) / before)
            for entry in remedies
            if not entry.remedy.is_step
        ]


def _replace_estimator(measured, **changes):
    return SimpleNamespace(estimator=replace(measured.estimator, **changes), blend=measured.blend)


def select_blend(measured):
    """Return the measurements with the blend as the only candidate."""
    scores = {"blend": measured.blend[0]}
    return _replace_estimator(measured, scores=scores, paired_standard_errors={"blend": 0.0})


def drop_overlap(measured):
    """Return the measurements without overlapping subsets, as for the built-in models."""
    mask = np.array([1, 1, 1, np.nan])
    scores = {
        label: replace(scores, disagreements=scores.disagreements * mask)
        for label, scores in measured.estimator.scores.items()
    }
    return _replace_estimator(measured, scores=scores)
