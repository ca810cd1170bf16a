"""Hyperparameters for gradient boosting in LightGBM, XGBoost and scikit-learn."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from sklearn.base import is_classifier

from biasvar.diagnostics.remedies.proposals.context import ProposalContext, round_to_two_digits
from biasvar.diagnostics.remedies.proposals.settings import Path, Setting
from biasvar.diagnostics.remedies.recipes.recipe import Parameters
from biasvar.fitting.engines.estimators.early_stopping import has_early_stopping
from biasvar.models.inspection import get_library
from biasvar.models.parameters import get_effective_parameters


class TreeSetting(NamedTuple):
    depth: int
    min_leaf_rows: int
    feature_fraction: float
    row_fraction: float
    l2_penalty: float
    # The learning rate times the number of rounds.
    learning_rate_sum: float
    # LightGBM's `extra_trees`. The other libraries sample features instead.
    has_random_splits: bool = False


# Each adds most to those before it, on the tuning populations of benchmarks/populations.
PORTFOLIO = (
    TreeSetting(3, 3, 1.0, 0.6, 10, 18),
    TreeSetting(5, 4, 0.7, 0.7, 5, 15),
    TreeSetting(3, 5, 1.0, 0.7, 1, 21, has_random_splits=True),
    TreeSetting(2, 8, 1.0, 0.7, 10, 30),
)
FAST_ROUND_COUNT, MAX_LEARNING_RATE = 300, 0.5
# The lengths at which one run is scored, as fractions of the longest.
ROUND_FRACTIONS = (0.06, 0.12, 0.2, 0.3, 0.45, 0.67, 1.0)


@dataclass(frozen=True)
class Booster:
    """An estimator of boosted trees, in terms that are the same for every library."""

    estimator: Any
    current: Parameters

    @classmethod
    def from_estimator(cls, estimator: Any) -> Booster | None:
        current = get_effective_parameters(estimator)
        if not {"learning_rate", "max_depth"} <= current.keys():
            return None
        booster = cls(estimator, current)
        is_numeric = all(
            isinstance(current.get(name), Real) for name in ("learning_rate", booster.rounds_name)
        )
        is_boosted = current.get("booster") != "gblinear" and current.get("boosting_type") != "rf"
        return booster if is_numeric and is_boosted else None

    @property
    def rounds_name(self) -> str:
        return "n_estimators" if "n_estimators" in self.current else "max_iter"

    @property
    def round_count(self) -> int:
        return int(self.current[self.rounds_name])

    @property
    def leaf_count(self) -> float:
        limits = [self.current.get(name) or 0 for name in ("num_leaves", "max_leaf_nodes")]
        if (depth := self.current["max_depth"] or 0) > 0:
            limits.append(2 ** min(depth, 10))
        return float(min((limit for limit in limits if limit > 0), default=1024))

    @property
    def stops_early(self) -> bool:
        if self.rounds_name == "max_iter":
            return self.current.get("early_stopping") is True
        return has_early_stopping(self.estimator) or bool(self.current.get("n_iter_no_change"))

    def propose_settings(self, context: ProposalContext) -> list[Setting]:
        max_rounds = self._get_max_rounds(context)
        settings = []
        for tree in PORTFOLIO:
            parameters = self._convert_size(tree.depth) | self._convert_regularization(tree)
            rate = min(tree.learning_rate_sum / max_rounds, MAX_LEARNING_RATE)
            rounds = [fraction * max_rounds for fraction in ROUND_FRACTIONS]
            settings.append(self._build_setting(parameters, rate, rounds, 2**tree.depth))
        return settings

    def refine_settings(self, context: ProposalContext) -> list[Setting]:
        """Return a longer run, and one with larger trees."""
        count, rate = self.round_count, self.current["learning_rate"]
        is_unconverged = count > 0.6 * self._get_max_rounds(context)
        depth = round(math.log2(self.leaf_count)) + 1
        longer = [factor * count for factor in (1.4, 2, 2.8)]
        nearby = [factor * count for factor in (0.5, 0.7, 1, 1.4)]
        return [
            self._build_setting({}, rate if is_unconverged else rate / 2, longer, self.leaf_count),
            self._build_setting(self._convert_size(depth), rate, nearby, 2**depth),
        ]

    def build_nearby_path(self) -> Path | None:
        if self.stops_early:
            return None
        counts = {math.ceil(factor * self.round_count) for factor in (0.5, 0.7, 1, 1.5, 2)}
        return Path(self.rounds_name, tuple(sorted(counts)))

    def _get_max_rounds(self, context: ProposalContext) -> int:
        if context.is_fast:
            return FAST_ROUND_COUNT
        return min(max(2 * self.round_count, 20), max(self.round_count, 200))

    def _build_setting(
        self, parameters: Parameters, rate: float, rounds: list[float], leaf_count: float
    ) -> Setting:
        cost = math.sqrt(leaf_count / min(self.leaf_count, 64))
        if self.stops_early:
            return Setting(parameters, relative_cost=cost)
        counts = sorted({math.ceil(count) for count in rounds})
        path = Path(self.rounds_name, tuple(counts), (counts[len(counts) // 2], counts[-1]))
        parameters = {**parameters, "learning_rate": round_to_two_digits(rate)}
        return Setting(parameters, path, cost * counts[-1] / self.round_count)

    def _convert_size(self, depth: int) -> dict[str, Any]:
        """Set the library's usual limit on a tree's size, and lift any other that would bind."""
        has_depth_limit = (self.current["max_depth"] or 0) > 0
        if "num_leaves" in self.current:
            return {"num_leaves": 2**depth} | ({"max_depth": -1} if has_depth_limit else {})
        if self.rounds_name == "max_iter":
            return {"max_leaf_nodes": 2**depth, "max_depth": None}
        leaf_limits = [n for n in ("max_leaves", "max_leaf_nodes") if self.current.get(n)]
        return {"max_depth": depth} | dict.fromkeys(leaf_limits, 2**depth)

    def _convert_regularization(self, tree: TreeSetting) -> dict[str, Any]:
        is_lightgbm = get_library(self.estimator) == "lightgbm"
        fraction = 0.4 if tree.has_random_splits and not is_lightgbm else tree.feature_fraction
        values: dict[str, Any] = {"subsample": tree.row_fraction, "reg_lambda": tree.l2_penalty}
        if is_lightgbm:
            values |= {"min_child_samples": tree.min_leaf_rows, "colsample_bytree": fraction}
            # LightGBM ignores `subsample` while `subsample_freq` is 0, and rejects it with GOSS.
            values["subsample_freq"] = 1
            if "goss" in map(self.current.get, ("boosting_type", "data_sample_strategy")):
                del values["subsample"], values["subsample_freq"]
            return values | ({"extra_trees": True} if tree.has_random_splits else {})
        if get_library(self.estimator) == "xgboost":
            # This is a sum of Hessians, which for a classifier are at most a quarter each.
            weight = 1 if is_classifier(self.estimator) else tree.min_leaf_rows
            values["min_child_weight"] = weight
            return values | ({"colsample_bynode": fraction} if fraction < 1 else {})
        values |= {"min_samples_leaf": tree.min_leaf_rows, "l2_regularization": tree.l2_penalty}
        values |= {"max_features": fraction} if fraction < 1 else {}
        return {name: value for name, value in values.items() if name in self.current}
