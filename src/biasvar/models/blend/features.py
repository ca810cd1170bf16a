"""The steps that encode and screen the features for the base estimators."""

from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import is_sparse
from biasvar.models.blend.context import Context, FitContext, Step
from biasvar.models.blend.screening import select_densest_columns, select_informative_features
from biasvar.models.blend.transforms import TargetScaler
from biasvar.models.preprocessing.column_encoder import ColumnEncoder
from biasvar.models.preprocessing.feature_blocks import FeatureBlocks
from biasvar.utils.arrays import Floats, Ints, Table

# In standard deviations. It keeps an outlier from overflowing the trees' float32.
MAX_STANDARD_SCORE = 1e6


class Encoding(Step[FeatureBlocks]):
    """Encodes the raw columns. Of a sparse table, only the densest columns become dense."""

    def fit_step(self, context: FitContext) -> None:
        X, layout, row_count = context.X, context.layout, context.row_count
        self.dense_columns: Ints | None = None
        if is_sparse(X):
            self.dense_columns = select_densest_columns(X, context.budget)
            columns = tuple(
                ColumnProfile(str(index), "number", row_count, 0, row_count)
                for index in self.dense_columns
            )
            layout = replace(layout, columns=columns)
        self.encoder = ColumnEncoder(layout)
        blocks = self.encoder.fit_blocks(self._to_dense(X), context.scaled_y)
        context.set_output(self, self._add_sparse_block(blocks, X))

    def compute_output(self, context: Context) -> FeatureBlocks:
        blocks = self.encoder.transform_blocks(self._to_dense(context.X))
        return self._add_sparse_block(blocks, context.X)

    def _to_dense(self, X: Table) -> Table:
        return X if self.dense_columns is None else X[:, self.dense_columns].toarray()

    def _add_sparse_block(self, blocks: FeatureBlocks, X: Table) -> FeatureBlocks:
        """Pass all columns of a sparse `X` to the Gaussian process, as if they were TF-IDF."""
        return blocks if self.dense_columns is None else replace(blocks, tfidf=[normalize(X)])


class DesignMatrix(Step[Floats]):
    """Joins the encoded blocks into one dense matrix."""

    def fit_step(self, context: FitContext) -> None:
        self.encoding = context.get_step(Encoding)

    def compute_output(self, context: Context) -> Floats:
        matrix: Floats = self.encoding.encoder.assemble(context.get_output(self.encoding))
        return matrix.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE, out=matrix)


class LinearDesignMatrix(Step[Table]):
    """Joins the encoded blocks into the input of a linear model, which may be sparse."""

    def fit_step(self, context: FitContext) -> None:
        self.encoding = context.get_step(Encoding)
        blocks = context.get_output(self.encoding)
        self.assembler = self.encoding.encoder.fit_linear_assembler(blocks, context.scaled_y)

    def compute_output(self, context: Context) -> Table:
        return self.assembler.assemble(context.get_output(self.encoding))


class Screening(Step[Floats]):
    """Selects the most informative features of a wide table, and all features of any other."""

    def fit_step(self, context: FitContext) -> None:
        self.design_matrix = context.get_step(DesignMatrix)
        matrix, budget = context.get_output(self.design_matrix), context.budget
        self.feature_count = matrix.shape[1]
        is_wide = budget.needs_screening(len(context.layout.columns))
        if is_wide and self.feature_count > budget.max_screened_features:
            targets = TargetScaler.fit(context.targets).transform(context.targets)
            self.indices = select_informative_features(matrix, targets, budget, context.seed)
        else:
            self.indices = np.arange(self.feature_count)

    def compute_output(self, context: Context) -> Floats:
        return context.get_output(self.design_matrix)[:, self.indices]


class RawInput(Step[Table]):
    """Passes the table on unchanged."""

    def fit_step(self, context: FitContext) -> None:
        pass

    def compute_output(self, context: Context) -> Table:
        return context.X
