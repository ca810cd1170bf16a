"""Example results, each computed once, and accessors for what a figure contains."""

from functools import cache
from xml.etree import ElementTree

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.labs import kfold, slope, tradeoff
from biasvar.plotting import render_sheet

X, Y = bv.PROBLEMS["cubic"].sample(120)
COMPONENTS = ("bias_sq", "variance", "noise")
# Markup, mathtext, a label that legends hide, control characters and wide characters.
SPECIAL_LABELS = ["<script>", "$x^$", "_x", "a\x07b\uffff", "中文", r"\$"]
NEIGHBOURS = bv.vary(KNeighborsClassifier(), n_neighbors=[1, 15])


def compute_class_probabilities(x):
    odds = np.exp(np.column_stack([-2 * x, np.ones_like(x), 2 * x]))
    return odds / odds.sum(axis=1, keepdims=True)


def simulate(models, problem, n_train=40, **options):
    return bv.simulate(models, problem, n_train, 8, n_jobs=1, **options)


FACTORIES = {
    "sweep": lambda: bv.simulate(bv.polynomials([12, *range(1, 12)]), "sine"),
    "dict": lambda: simulate(
        {"line": LinearRegression(), "tree": DecisionTreeRegressor(max_depth=3)}, "uneven"
    ),
    "classes": lambda: simulate(
        NEIGHBOURS,
        bv.Problem(compute_class_probabilities, x_range=(-2, 2), classes=SPECIAL_LABELS[:3]),
    ),
    "boundary": lambda: simulate(NEIGHBOURS, "wave", 80, loss="zero_one"),
    "surface": lambda: simulate(
        bv.polynomials(1), bv.Problem(lambda X: X[:, 0] * X[:, 1], 0.1, [(-1, 1)] * 2)
    ),
    "predictions": lambda: bv.from_predictions([[1, 2, 3], [3, 2, 1]], [1.5, 2, 2]),
    "selection": lambda: bv.select(bv.polynomials(range(7)), X, Y),
    "depths": lambda: bv.select(
        bv.vary(DecisionTreeRegressor(), max_depth=[1, 3, None]), X, Y, n_jobs=1
    ),
    "curve": lambda: bv.learning_curve(bv.polynomials([1, 3]), X, Y, noise=0.01),
    "diagnosis": lambda: bv.diagnose(X, Y, bv.polynomials([1, 3]), remedies=False, noise=0.01),
    "tradeoff": lambda: tradeoff.report(n_rounds=20),
    "kfold": lambda: kfold.report(sizes=[30, 100], n_rounds=2),
    "slope": lambda: slope.report(n_rounds=200),
}


@cache
def get_result(name):
    return FACTORIES[name]()


def draw(result, view=None, model=None):
    return result.plot(Figure().add_subplot(), view=view, model=model)


def find_lines(ax, label):
    return [line for line in ax.lines if line.get_label() == label]


def get_points(ax, label):
    [line] = find_lines(ax, label)
    return line.get_xydata()


def to_array(rows, *keys):
    return np.array([[row[key] for key in keys] for row in rows])


def extract_svg_texts(result, view=None):
    root = ElementTree.fromstring(render_sheet(result, "svg", view))
    assert not list(root.iterfind(".//{*}script"))
    return [element.text for element in root.iterfind(".//{*}text")]
