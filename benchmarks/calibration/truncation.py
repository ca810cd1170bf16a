"""The coverage of the variance's interval when a time limit leaves out folds or subset levels.

    python benchmarks/calibration/truncation.py [--tables 40]

It sets the constants in `evaluation/decomposition/truncation.py`. The true variance comes from
`simulate`. Each column is a number of folds and of subset levels; the last is the whole run.
"""

import argparse
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.evaluation.decomposition.component_estimator import ComponentEstimator
from biasvar.evaluation.decomposition.subset_fitter import SubsetFitter
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.execution.job import Block, run_batch
from biasvar.utils.options import Options

ROW_COUNT = 300
EXTENTS = ((1, 1), (1, 2), (1, 3), (1, 4), (2, 4), (5, 4), (20, 4))
CASES = {
    "cubic, linear": ("cubic", LinearRegression()),
    "friedman1, linear": ("friedman1", LinearRegression()),
    "friedman1, tree": ("friedman1", DecisionTreeRegressor()),
    "sine, neighbours": ("sine", KNeighborsRegressor(5)),
}


def compute_components(model, X, y, noise):
    """Yield the components at each of `EXTENTS`, from one set of fits."""
    fitter = SubsetFitter.from_comparison(TableComparison.from_table(model, X, y, Options()), noise)
    [job] = fitter.candidate_jobs
    results = run_batch([job], [Block(0, index) for index in range(len(job))]).results
    for extent in EXTENTS:
        truncated = job.truncate(*extent)
        first, *others = (results[Block(0, i)] for i in job.find_blocks(truncated.splitter))
        for other in others:
            first = first._replace(summary=job.merge(first.summary, other.summary))
        partial_fitter = replace(fitter, splitter=truncated.splitter, candidate_jobs=[truncated])
        fits = partial_fitter._collect_fits({truncated: first}, [])
        yield from ComponentEstimator.from_fits(fits, fits.scores).components.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=40)
    table_count = parser.parse_args().tables
    print(" " * 30, *(f"{folds:>3},{levels}" for folds, levels in EXTENTS))
    for name, (problem_name, model) in CASES.items():
        problem = bv.PROBLEMS[problem_name]
        [truth] = bv.simulate(model, problem, ROW_COUNT, n_jobs=1).rows
        tables = (problem.sample(ROW_COUNT, seed=seed) for seed in range(table_count))
        estimates = [[*compute_components(model, X, y, truth.noise)] for X, y in tables]
        for component in ("error", "bias_sq", "variance"):
            intervals = np.array([[getattr(one, component) for one in row] for row in estimates])
            is_covered = (intervals[..., 1] <= truth[component]) & (
                truth[component] <= intervals[..., 2]
            )
            print(f"{name:<20} {component:<9}", *(f"{c:>5.0%}" for c in is_covered.mean(axis=0)))


if __name__ == "__main__":
    main()
