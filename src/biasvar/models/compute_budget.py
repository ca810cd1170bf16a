"""The limits on the work that the built-in models do for a table of a given shape."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ComputeBudget:
    """Decides which base estimators of the blend run, and the sizes of the built-in models.

    The fields are limits, and the methods apply them to a shape. Nothing depends on the clock or
    the machine, so the same table and seed always give the same numbers.

    In the methods, `row_count` is that of one training set, and `table_row_count` that of the table
    it was drawn from. The latter selects the algorithm, so that subsets are fitted as the full
    table will be.
    """

    # Base estimators with one of these names, or a higher `relative_cost`, do not run.
    excluded_estimators: tuple[str, ...] = ()
    max_relative_cost: float = math.inf

    # The blend and the default models use a random sample of a table with more rows.
    max_rows: int = 100_000
    # The same limit, where the blend is fitted only to estimate the noise.
    max_noise_rows: int = 20_000
    # In cross-validation, the blend's training rows times columns; but never below the row minimum.
    max_train_values: int = 20_000_000
    min_train_rows: int = 500
    # In cross-validation, the blend's test rows times classes; but within the two row limits.
    max_test_values: int = 500_000
    min_test_rows: int = 2000
    max_test_rows: int = 10_000

    # Above this column count, the blend's neighbours and trees get only the screened features.
    max_unscreened_columns: int = 100
    max_screened_features: int = 40
    max_screening_rows: int = 2000
    screening_tree_count: int = 10
    # So many columns of a sparse table are converted for the estimators that need dense input.
    max_densified_columns: int = 200
    # The residual estimators and boosting get so many of the most important features.
    max_ranked_features: int = 50
    # The search for derived features reads so many rows.
    max_search_rows: int = 2000

    # The bootstrap sample of one tree in the model named "forest".
    max_forest_samples: int = 10_000
    # In the blend's forest. The rows of one tree grow as this power of the training rows.
    forest_tree_count: int = 18
    forest_sample_exponent: float = 0.6
    # The residual trees get as many trees as this allows, within the two limits on their count.
    max_residual_tree_cost: int = 280_000
    min_residual_trees: int = 12
    max_residual_trees: int = 32
    max_residual_samples: int = 16_000
    # Boosting gets a round for every 60 rows, within these limits.
    min_boosting_rounds: int = 30
    max_boosting_rounds: int = 120
    # Its bins, summed over the features. They set the time to split a small node.
    max_histogram_bins: int = 2500

    # The Gaussian process's hyperparameter search: steps on one block of rows, and then on all.
    min_coarse_steps: int = 6
    max_coarse_steps: int = 14
    # There is one of the latter for every 500 rows, within these limits.
    min_fine_steps: int = 3
    max_fine_steps: int = 6
    max_tuning_rows: int = 1000
    # With more linear terms a step costs about double, so it gets half of the rows.
    max_cheap_linear_terms: int = 450
    # Above this table size, the Gaussian process uses inducing points: the more rows, the fewer.
    max_exact_rows: int = 3500
    max_kernel_entries: int = 2_500_000
    min_inducing_points: int = 400

    def can_run(self, name: str, relative_cost: float) -> bool:
        return name not in self.excluded_estimators and relative_cost <= self.max_relative_cost

    def needs_screening(self, column_count: int) -> bool:
        return column_count > self.max_unscreened_columns

    def get_max_train_rows(self, column_count: int, *, for_noise_only: bool = False) -> int:
        """Return the limit on the blend's training rows in one of five folds."""
        table_row_count = self.max_noise_rows if for_noise_only else self.max_rows
        width_limit = max(self.max_train_values // (column_count or 1), self.min_train_rows)
        return min(table_row_count * 4 // 5, width_limit)

    def get_max_test_rows(self, output_count: int) -> int:
        """Return the limit on the blend's test rows, each of which has `output_count` values."""
        row_count = self.max_test_values // output_count
        return min(max(row_count, self.min_test_rows), self.max_test_rows)

    def get_forest_sample_fraction(self, table_row_count: int) -> float | None:
        """Return `max_samples` for the model named "forest"."""
        is_large = table_row_count > self.max_forest_samples
        return self.max_forest_samples / table_row_count if is_large else None

    def get_forest_sample_count(self, row_count: int) -> int:
        """Return the rows of one tree in the blend's forest: at most as many as a bootstrap has."""
        return math.ceil(min(0.63 * row_count, 10 * row_count**self.forest_sample_exponent))

    def get_forest_feature_count(self, feature_count: int) -> int:
        """Return the features that a split tries: from half of a few to a third of many."""
        return max(
            int(min(feature_count / 2, 1.8 * math.sqrt(feature_count))), feature_count // 3, 1
        )

    def get_residual_tree_count(
        self, table_row_count: int, feature_count: int, output_count: int
    ) -> int:
        # Indicators soon become constant within a node, so the cost is sublinear in the features.
        cost = table_row_count * math.sqrt(feature_count) * (0.9 + output_count / 10)
        tree_count = int(self.max_residual_tree_cost / cost)
        return min(max(tree_count, self.min_residual_trees), self.max_residual_trees)

    def get_boosting_bins(self, feature_count: int) -> int:
        return min(max(self.max_histogram_bins // feature_count, 63), 255)

    def get_boosting_rounds(self, row_count: int, class_count: int) -> int:
        rounds = min(max(row_count / 60, self.min_boosting_rounds), self.max_boosting_rounds)
        # Each round grows one tree for each class, so many classes get fewer rounds.
        return math.ceil(rounds / max(class_count / 3, 1))

    def get_boosting_leaves(self, row_count: int) -> int:
        return min(max(row_count // 300, 8), 31)

    def get_fine_step_count(self, row_count: int) -> int:
        return min(max(row_count // 500, self.min_fine_steps), self.max_fine_steps)

    def get_tuning_row_count(self, row_count: int, linear_term_count: int) -> int:
        relative_cost = 2 if linear_term_count > self.max_cheap_linear_terms else 1
        return min(row_count, self.max_tuning_rows // relative_cost)

    def get_inducing_point_count(self, row_count: int, table_row_count: int) -> int:
        """Return the number of inducing points. With `row_count` of them, the fit is exact."""
        table_row_count = max(table_row_count, row_count)
        if table_row_count <= self.max_exact_rows:
            return row_count
        point_count = max(self.max_kernel_entries // table_row_count, self.min_inducing_points)
        return min(point_count, row_count)


DEFAULT_BUDGET = ComputeBudget()
