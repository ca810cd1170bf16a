"""Tables with a uniform error, a planted segment or a planted pattern.

The search's constants were set on the "tuning" tables. The "held-out" ones have other columns,
other noise and other sizes of effect.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from biasvar.utils.seeds import derive_seed

ROWS = 2000
UNIFORM_KINDS = (
    "plain", "heavy tails", "skewed", "groups", "uneven groups", "50 columns", "weights", "series",
    "classes", "forest", "tree", "default panel",
)  # fmt: skip
REGIONS = ("tail", "corner", "category", "category and number", "missing", "dates")
CAUSES = ("shift", "slope", "noise", "many terms", "rare categories", "steep")
TRUE_CAUSES = dict(zip(CAUSES, ["bias", "bias", "noise", *["variance"] * 3], strict=True))
SHAPES = ("square", "wave", "step", "product", "corner", "slope by category", "classes")


@dataclass
class Table:
    X: pd.DataFrame
    y: np.ndarray
    model: object = "linear"
    options: dict = field(default_factory=dict)
    # The planted segment's row mask, or the features of the planted pattern.
    truth: object = None


class TableGenerator:
    def __init__(self, group, *key):
        self.is_tuning = group == "tuning"
        self.rng = np.random.default_rng(derive_seed(0, group, *key))

    def draw_features(self, count=8):
        rng = self.rng
        x = rng.normal(size=(ROWS, count))
        if not self.is_tuning:
            x = 0.8 * x + 0.6 * rng.normal(size=(ROWS, 1))
            x[:, 1::3] = rng.uniform(-1.7, 1.7, (ROWS, len(range(1, count, 3))))
        X = pd.DataFrame(x).add_prefix("x")
        signal = x @ rng.normal(size=count) * np.sqrt(8 / count)
        X["shop"] = rng.choice(list("ABCDEFGHIJ"), ROWS)
        X["plan"] = rng.choice(["basic", "plus", "full"], ROWS)
        X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROWS), "D")
        X["score"] = np.where(rng.random(ROWS) < 0.1, np.nan, rng.gamma(2, 50, ROWS).round(1))
        return X, signal + 0.3 * (X["plan"] == "plus").to_numpy()

    def draw_noise(self):
        return self.rng.normal(size=ROWS) if self.is_tuning else self.rng.logistic(0, 0.55, ROWS)

    def draw_effect_size(self, tuning, held_out):
        return tuning if self.is_tuning else self.rng.uniform(*held_out)


def make_uniform_table(group, kind, draw):
    generator = TableGenerator(group, "even", kind, draw)
    rng, (X, signal) = generator.rng, generator.draw_features(46 if kind == "50 columns" else 8)
    table = Table(X, signal + generator.draw_noise())
    if kind == "heavy tails":
        table.y = signal + rng.standard_t(generator.draw_effect_size(3, (2.1, 4)), ROWS)
    elif kind == "skewed":
        table.y = signal + rng.lognormal(0, generator.draw_effect_size(1, (0.7, 1.3)), ROWS)
    elif "groups" in kind:
        count = round(generator.draw_effect_size(50, (25, 200)))
        groups = table.options["groups"] = rng.integers(count, size=ROWS)
        X["age"], X["size"] = rng.normal(size=(2, count))[:, groups]
        group_std = rng.lognormal(0, 0.5 * (kind != "groups"), count)[groups]
        table.y = signal + generator.draw_noise() * group_std + rng.normal(size=count)[groups]
    elif kind == "weights":
        table.options["sample_weight"] = rng.lognormal(
            0, generator.draw_effect_size(1, (0.5, 1.3)), ROWS
        )
    elif kind == "series":
        X["day"] = table.options["time"] = pd.date_range("2018-01-01", periods=ROWS)
        autocorrelation = generator.draw_effect_size(0.9, (0.6, 0.95))
        table.y = (
            signal + np.convolve(generator.draw_noise(), autocorrelation ** np.arange(200))[:ROWS]
        )
    elif kind == "classes":
        table.y = np.where(
            rng.random(ROWS) < generator.draw_effect_size(0.1, (0.03, 0.5)), "yes", "no"
        )
    elif kind in ("forest", "tree"):
        table.y, table.model = generator.draw_noise(), kind
    elif kind == "default panel":
        table.model = None
    return table


def make_segment_table(group, kind, cause, draw):
    generator = TableGenerator(group, "region", kind, cause, draw)
    rng, (X, signal) = generator.rng, generator.draw_features()
    high = X.select_dtypes("number").rank(pct=True)
    inside = {
        "tail": high["x2"] > 0.9,
        "corner": (high["x1"] > 0.68) & (high["x3"] < 0.32),
        "category": X["shop"] == "D",
        "category and number": (X["plan"] == "full") & (high["x4"] > 0.7),
        "missing": X["score"].isna(),
        "dates": X["day"].between("2021-02-01", "2021-05-01"),
    }[kind].to_numpy()
    table = Table(X, signal + generator.draw_noise(), truth=inside)
    if cause == "shift":
        # The built-in models would learn an offset for a category or for missing values.
        table.model = _build_numeric_model("linear")
        table.y += inside * generator.draw_effect_size(2, (1.6, 3)) * rng.choice([-1, 1])
    elif cause == "slope":
        table.y += inside * generator.draw_effect_size(2, (1.6, 3)) * X["x7"].to_numpy()
    elif cause == "noise":
        table.y = signal + generator.draw_noise() * np.where(
            inside, generator.draw_effect_size(2, (1.8, 3)), 1
        )
    elif cause == "many terms":
        extra = (
            rng.normal(size=(ROWS, round(generator.draw_effect_size(100, (90, 115)))))
            * inside[:, None]
        )
        table.X = X.join(pd.DataFrame(extra).add_prefix("extra"))
        table.model = _build_numeric_model("linear")
    elif cause == "rare categories":
        codes = rng.integers(round(generator.draw_effect_size(60, (50, 70))), size=ROWS)
        X["batch"] = np.where(inside, codes.astype(str), "usual")
        X["batch"], table.model = "b" + X["batch"], _build_batch_model()
        table.y = generator.draw_noise() + X["x0"].to_numpy()
    elif cause == "steep":
        # The variance of one nearest neighbour grows with the slope, which is steep only there.
        X["depth"] = np.where(inside, rng.uniform(10, 60, ROWS), rng.uniform(0, 1, ROWS))
        X["width"] = np.where(inside, rng.uniform(10, 60, ROWS), rng.uniform(0, 1, ROWS))
        table.y = (
            generator.draw_noise()
            + generator.draw_effect_size(1.5, (1.3, 2)) * X["depth"].to_numpy()
        )
        table.model = _build_numeric_model("neighbour")
    return table


def _build_numeric_model(name):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LinearRegression

    if name == "neighbour":
        selector, model = ["depth", "width"], KNeighborsRegressor(1)
    else:
        selector, model = make_column_selector("^x|^extra"), LinearRegression()
    return make_pipeline(make_column_transformer(("passthrough", selector)), model)


def _build_batch_model():
    """Return a weakly penalized model with a slope and an intercept for each batch."""
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

    batches = OneHotEncoder(handle_unknown="ignore")
    selector = make_column_transformer(
        (batches, ["batch"]), ("passthrough", ["x0"]), sparse_threshold=1
    )
    return make_pipeline(selector, PolynomialFeatures(interaction_only=True), Ridge(0.01))


def make_pattern_table(group, kind, draw):
    generator = TableGenerator(group, "shape", kind, draw)
    X, signal = generator.draw_features(8 if draw % 2 else 30)
    first, second = X["x0"].to_numpy(), X["x3"].to_numpy()
    term, columns = {
        "square": (first**2, {"x0"}),
        "wave": (np.sin(3 * first), {"x0"}),
        "step": (2.0 * (first > 0.4), {"x0"}),
        "product": (first * second, {"x0", "x3"}),
        "corner": (2.0 * ((first > 0.3) & (X["x1"] < -0.3)).to_numpy(), {"x0", "x1"}),
        "slope by category": (first * (X["plan"] == "full").to_numpy(), {"x0", "plan"}),
        "classes": (3 * first * second, {"x0", "x3"}),
    }[kind]
    y = (
        signal
        + generator.draw_noise()
        + term / term.std() * generator.draw_effect_size(0.5, (0.4, 1))
    )
    if kind == "classes":
        y = np.where(signal / 2 + term / 2 + generator.rng.logistic(size=ROWS) > 0, "yes", "no")
    return Table(X, y, truth=columns)
