"""Sentences that say why the totals of a figure differ from the numbers reported beside it."""

import numpy as np

from biasvar.results.base import AnyResult
from biasvar.results.error_patterns import Agreement, BinnedComponents
from biasvar.results.formatting import COMPONENT_NAMES
from biasvar.utils.record import Record

# A smaller difference between two fractions of the error is not explained.
MIN_FRACTION_DIFFERENCE = 0.02


def describe_matrix_accuracy(agreement: Agreement, result: AnyResult, label: str) -> str:
    """Give the accuracy of the confusion matrix, and why that of candidate `label` differs."""
    counts = np.array(agreement.confusion)
    correct_count, row_count = int(counts.trace()), int(counts.sum())
    accuracy = f"{correct_count / row_count:.1%}"
    summary = f"The diagonal has {correct_count:,} of {row_count:,} rows, or {accuracy}."
    reported = result.row(label).get("accuracy")
    if reported is None or f"{reported:.1%}" == accuracy:
        return summary
    reasons = []
    if "repeated" in result.run.splitting:
        reasons.append("averages all repeats of the folds (the matrix shows the first)")
    if len(result.run.classes or ()) > len(agreement.classes):
        reasons.append("counts confusions among the merged classes as errors")
    if reasons:
        return f"{summary} The reported accuracy, {reported:.1%}, {', and '.join(reasons)}."
    return (
        f"{summary} The reported accuracy, {reported:.1%}, is over all test predictions, with any "
        "sample weights. The matrix counts each of its rows once."
    )


def describe_binned_components(binned: BinnedComponents, row: Record) -> str:
    """Compare the mean components of the bins with those of the whole table, in `row`."""
    totals = np.array([binned[key] for key in COMPONENT_NAMES], float) @ binned.rows
    fractions = totals / (totals.sum() or 1.0)
    overall = np.array([row[key] for key in COMPONENT_NAMES]) / (row["error"] or 1.0)
    differences = np.nan_to_num(np.abs(fractions - overall))
    if differences.max() < MIN_FRACTION_DIFFERENCE:
        return "The components are approximate."
    pairs = [
        f"{fractions[index]:.0%} {name} (overall {round(overall[index], 2) + 0.0:.0%})"
        for index, name in enumerate(COMPONENT_NAMES.values())
    ]
    return (
        f"Together the bars are {pairs[0]}, {pairs[1]} and {pairs[2]}. The two differ because "
        "each bin is decomposed on its own, more roughly, from few rows. Use the bars to compare "
        "bins, and the overall figures for totals."
    )
