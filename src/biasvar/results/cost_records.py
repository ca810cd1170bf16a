"""What a classifier's decisions cost, under the user's cost matrix."""

from biasvar.utils.record import Record

# The name under which a remedy's effect on the mean cost per row is listed among its metrics.
COST_METRIC = "cost per case"
# Counts and costs are shown for this number of cases.
CASE_COUNT = 1000
RECOMMENDED, CURRENT, CONSTANT = "recommended", "current", "constant"


class Policy(Record):
    """One way to decide, with its mean cost per row out of fold."""

    # "recommended" for the returned model, "current" for the best candidate's own `predict`, or
    # "constant" for always predicting `label`.
    name: str
    cost: float
    cost_low: float
    cost_high: float
    # The fraction of the rows with each actual (outer index) and predicted class.
    confusion: tuple[tuple[float, ...], ...]
    label: str | None = None


class ThresholdCurve(Record):
    """The returned model's out-of-fold results at each `threshold`, in ascending order."""

    threshold: tuple[float, ...]
    cost: tuple[float, ...]
    precision: tuple[float, ...]
    recall: tuple[float, ...]


class CostSummary(Record, kw_only=True):
    """The cost of the returned model's decisions, beside that of others on the same `rows`."""

    classes: tuple[str, ...]
    # By actual (outer index) and predicted class.
    matrix: tuple[tuple[float, ...], ...]
    rows: int
    # The returned model's mean cost per row.
    cost: float
    cost_low: float
    cost_high: float
    # By how much that is lower than the cost of the current decisions.
    saving: float
    saving_low: float
    saving_high: float
    # The recommended policy, the current one, and a constant one for each class.
    policies: tuple[Policy, ...]
    # False if the returned model has no probabilities, and so keeps its own decisions.
    has_rule: bool
    # With two classes: the positive one, and the best threshold for calibrated probabilities.
    positive: str | None = None
    bayes_threshold: float | None = None
    # With two classes and a rule: the threshold on the model's own probabilities.
    threshold: float | None = None
    curve: ThresholdCurve | None = None

    @property
    def best_constant(self) -> Policy:
        return min(self.policies[2:], key=lambda policy: policy.cost)
