"""Running the data-quality checks where they apply, on as many rows as a deadline allows."""

from dataclasses import replace

from biasvar.diagnostics.data_quality.issues import DataIssues, detect_data_issues
from biasvar.evaluation.decomposition.small_design import SmallDesign
from biasvar.evaluation.decomposition.subset_fitter import MIN_SUBSET_TABLE_ROWS
from biasvar.evaluation.pilot_fits import TableSampler
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.utils.timing.cost_curve import run_on_affordable_rows
from biasvar.utils.timing.deadline import Deadline

# The checks get this fraction of the remaining time. They are never skipped, since leakage would
# invalidate the whole diagnosis, but they may read as few rows as this.
CHECK_FRACTION, MIN_CHECKED_ROWS = 0.2, 1000


def screen_data(
    comparison: TableComparison, user_noise: float | None, deadline: Deadline
) -> DataIssues:
    data = comparison.data
    # In a small design, x repeats and predicts y closely, which would look like groups and leakage.
    is_design = SmallDesign.detect(data, comparison.candidates, user_noise) is not None
    if is_design or len(data) < MIN_SUBSET_TABLE_ROWS:
        return DataIssues()
    sampler = TableSampler(data, comparison.seed)

    def check_sample(row_count: int) -> DataIssues:
        sample = sampler.draw_sample(row_count)
        return detect_data_issues(
            comparison if sample is data else replace(comparison, data=sample)
        )

    deadline = deadline.take_fraction(CHECK_FRACTION)
    issues, row_count = run_on_affordable_rows(check_sample, len(data), MIN_CHECKED_ROWS, deadline)
    if row_count < len(data):
        deadline.record_reduction(
            f"The checks for leakage, groups and time order read {row_count:,} rows."
        )
    return issues
