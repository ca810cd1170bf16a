"""Derive the calibrated constants from the tuning problems. About 25 minutes on two cores.

python benchmarks/calibration/run.py [--cache DIR] [--check]

Each constant in turn is moved up and down for as long as that lowers the cost in criteria.py by
more than sampling error could. The source should hold the values that come out.
"""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from joblib import Memory

# Names of the calibrated constants, by module.
DECOMPOSITION_CONSTANTS = {
    "evaluation.decomposition.extrapolation": (
        "DOUBLING_DECAY VARIANCE_DECAY_DAMPING OVERLAP_FACTOR CURVATURE VOTE_FACTOR VOTE_POWER "
        "VARIANCE_EXTRAPOLATION_ERROR PEAK_ERROR PEAK_DISAGREEMENT RISING_DISAGREEMENT "
        "RISING_ERROR MIN_PEAK_VARIANCE_FRACTION UNSTABLE_ERROR_FRACTION SAMPLING_ERROR_FACTOR "
        "POOLING_ERROR_FACTOR SIGNED_VARIANCE_UNCERTAINTY UNOBSERVED_VARIANCE_FACTOR "
        "MISCLASSIFICATION_UNCERTAINTY"
    ),
    "evaluation.decomposition.forecast": (
        "LAST_DOUBLING_WEIGHT PREVIOUS_DOUBLING_WEIGHT SPURIOUS_DROP_WEIGHT PARAMETRIC_POWER "
        "VARIANCE_SLOPE FORECAST_DROP_UNCERTAINTY FORECAST_SAMPLING_WEIGHT CHANGING_ERROR_FACTOR"
    ),
    "evaluation.decomposition.residual_bias": (
        "MODEL_BOUND_WEIGHT PAIRED_ALLOWANCE NOISE_UNCERTAINTY_WEIGHT"
    ),
    "evaluation.noise.estimation": (
        "EXCESS_FACTOR DISAGREEMENT_POWER SIZE_POWER FLAT_LOWER_MARGIN "
        "IMPROVING_LOWER_MARGIN IMPROVEMENT_SCALE UPPER_MARGIN_FACTOR "
        "STANDARD_ERROR_INFLATION"
    ),
    "metrics.stats.learning_progress": "MAX_BOUNDED_IMPROVEMENT",
    "metrics.stats.intervals": "FOLD_INFLATION OVERFIT_INFLATION",
}
GAIN_CONSTANTS = {
    "diagnostics.remedies.ranking": ("TEST_ERROR_FACTOR REFIT_ERROR_FACTOR SIZE_UNCERTAINTY")
}
STEP_FACTORS, MIN_IMPROVEMENT = (0.6, 0.87, 1.15, 1.6), 0.004


def optimize_constants(constants, compute_cost):
    """Set the constants by coordinate descent, and return whether any of them changed."""
    targets = [
        (import_module(f"biasvar.{module_name}"), name)
        for module_name, names in constants.items()
        for name in names.split()
    ]
    initial_values = [getattr(*target) for target in targets]
    min_cost, has_changed = compute_cost(), True
    while has_changed:
        has_changed = False
        for module, name in targets:
            best_value, costs = getattr(module, name), {}
            for factor in STEP_FACTORS:
                setattr(module, name, value := float(f"{best_value * factor:.3g}"))
                is_valid = name != "DOUBLING_DECAY" or value < 1
                costs[value] = compute_cost() if is_valid else min_cost
            value = min(costs, key=costs.get)
            if costs[value] < (1 - MIN_IMPROVEMENT) * min_cost:
                best_value, min_cost, has_changed = value, costs[value], True
            setattr(module, name, best_value)
    for (module, name), initial in zip(targets, initial_values, strict=True):
        value = getattr(module, name)
        remark = "" if value == initial else f"  # the source has {initial}"
        print(f"{module.__name__}.{name} = {value}{remark}")
    return initial_values != [getattr(*target) for target in targets]


def main():
    # The workers need these directories too.
    directories = [
        str(Path(__file__).resolve().parents[1] / n) for n in ("accuracy", "populations")
    ]
    sys.path += directories
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    import criteria
    import gather

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="keep the fits here; empty it after changing a model")
    parser.add_argument("--check", action="store_true", help="only score the source's values")
    options = parser.parse_args()
    with TemporaryDirectory() as cache_directory:
        cached = Memory(options.cache or cache_directory, verbose=0).cache
        sections = {
            "simulated": (criteria.score_simulated, gather.collect_simulated(cached)),
            "real": (criteria.score_real, gather.collect_real(cached)),
            "remedies": (criteria.score_remedies, gather.collect_remedies(cached)),
        }

    def compute_cost(*names):
        return sum(score(cases)[1] for score, cases in map(sections.get, names))

    has_changed = not options.check and (
        optimize_constants(DECOMPOSITION_CONSTANTS, lambda: compute_cost("simulated", "real"))
        | optimize_constants(GAIN_CONSTANTS, lambda: compute_cost("remedies"))
    )
    for score, cases in sections.values():
        print(f"\n{pd.DataFrame(score(cases)[0]).round(3).to_string()}")
    return int(has_changed)


if __name__ == "__main__":
    sys.exit(main())
