"""The steps of the second-stage estimators. They build on the fits of the simple estimators."""

import numpy as np

from biasvar.models.blend.context import Context, FitContext, Step
from biasvar.models.blend.features import DesignMatrix, Encoding, Screening
from biasvar.models.blend.gaussian_process import GaussianProcess
from biasvar.models.blend.kernel import KernelInputs
from biasvar.models.blend.kernel_features import KernelFeatures
from biasvar.models.blend.kernel_tuning import tune_kernel
from biasvar.models.blend.simple_estimators import Forest, Linear
from biasvar.models.blend.transforms import InverseLogTransform, TargetScaler
from biasvar.utils.arrays import Floats

# Under a deviance, the lower bound is this fraction of this quantile of the fitted values.
LOWER_BOUND_FRACTION, LOWER_BOUND_QUANTILE = 0.5, 0.02


class FeatureRanking(Step[Floats]):
    """Selects the features to which the forest gives the most importance."""

    def fit_step(self, context: FitContext) -> None:
        self.design_matrix = context.get_step(DesignMatrix)
        screening = context.get_step(Screening)
        forest_importances = context.get_step(Forest).importances_
        if (dense_columns := context.get_step(Encoding).dense_columns) is not None:
            forest_importances = forest_importances[dense_columns]
        # One for each column of the design matrix.
        self.importances = np.zeros(screening.feature_count)
        self.importances[screening.indices] = forest_importances
        ranked = np.argsort(-self.importances, kind="stable")
        self.indices = ranked[: context.budget.max_ranked_features]

    def compute_output(self, context: Context) -> Floats:
        return context.get_output(self.design_matrix)[:, self.indices]


class KernelEncoding(Step[KernelInputs]):
    """Builds the Gaussian process's inputs, and searches for derived features."""

    def fit_step(self, context: FitContext) -> None:
        self.encoding = context.get_step(Encoding)
        targets = _compute_transformed_targets(context)
        self.features = KernelFeatures(
            context.get_output(self.encoding),
            [*map(len, self.encoding.encoder.categories_)],
            context.get_step(FeatureRanking).importances,
            TargetScaler.fit(targets).transform(targets),
            context.budget,
        )

    def compute_output(self, context: Context) -> KernelInputs:
        return self.features.transform(context.get_output(self.encoding))


class TreeFeatures(Step[Floats]):
    """Joins the most important features and the derived ones."""

    def fit_step(self, context: FitContext) -> None:
        self.encoding = context.get_step(Encoding)
        self.ranking = context.get_step(FeatureRanking)
        self.derived = context.get_step(KernelEncoding).features.derived

    def compute_output(self, context: Context) -> Floats:
        derived = self.derived.transform(context.get_output(self.encoding).raw)
        return np.hstack([context.get_output(self.ranking), derived])


class ProcessFit(Step[Floats]):
    """A tuned Gaussian process. Its output is standardized, and leave-one-out for training rows."""

    def fit_step(self, context: FitContext) -> None:
        self.kernel_encoding = context.get_step(KernelEncoding)
        self.scaler = TargetScaler.fit(self._get_targets(context))
        inputs, budget = context.get_output(self.kernel_encoding), context.budget
        targets = self.get_scaled_targets(context)
        noise_ratios = _compute_noise_ratios(context)
        initial_kernel = self.kernel_encoding.features.kernel
        point_count = budget.get_inducing_point_count(context.row_count, context.table_row_count)
        kernel = tune_kernel(initial_kernel, inputs, targets, noise_ratios, budget)
        self.process, leave_one_out = GaussianProcess.fit(
            kernel, inputs, targets, noise_ratios, point_count
        )
        context.set_output(self, leave_one_out)

    def compute_output(self, context: Context) -> Floats:
        return self.process.predict(context.get_output(self.kernel_encoding))

    def get_scaled_targets(self, context: FitContext) -> Floats:
        return self.scaler.transform(self._get_targets(context))

    def inverse_transform(self, output: Floats) -> Floats:
        """Convert an output to the target's units."""
        return self.scaler.inverse_transform(output)

    def _get_targets(self, context: FitContext) -> Floats:
        return context.targets


class LogProcessFit(ProcessFit):
    """The same for the logarithm of a skewed target."""

    def fit_step(self, context: FitContext) -> None:
        super().fit_step(context)
        assert context.log_transform is not None
        leave_one_out = self.scaler.inverse_transform(context.get_output(self))[:, 0]
        self.inverse_log = InverseLogTransform.fit(context.log_transform, leave_one_out, context.y)

    def inverse_transform(self, output: Floats) -> Floats:
        return self.inverse_log.transform(super().inverse_transform(output))

    def _get_targets(self, context: FitContext) -> Floats:
        return _compute_transformed_targets(context)


class LowerBound(Step[float]):
    """A positive bound for estimators that could predict 0 or less, which no deviance allows."""

    def fit_step(self, context: FitContext) -> None:
        linear = context.get_output(context.get_step(Linear))
        forest = context.get_output(context.get_step(Forest))
        quantile = np.quantile((linear + forest) / 2, LOWER_BOUND_QUANTILE)
        self.bound = LOWER_BOUND_FRACTION * float(quantile)

    def compute_output(self, context: Context) -> float:
        return self.bound


def _compute_transformed_targets(context: FitContext) -> Floats:
    transform = context.log_transform
    return context.targets if transform is None else transform.transform(context.targets)


def _compute_noise_ratios(context: FitContext) -> Floats:
    """Return each row's noise variance relative to that of a row of mean weight."""
    if (weights := context.sample_weight) is None:
        return np.ones(context.row_count)
    return np.asarray((weights.mean() / weights).clip(1e-3, 1e9))
