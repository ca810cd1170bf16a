"""The views that each kind of result has, and their rendering on axes and into files."""

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from plot_helpers import FACTORIES, SPECIAL_LABELS, X, Y, draw, extract_svg_texts, get_result
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.plotting import render_sheet
from biasvar.plotting.catalog import build_export_views, build_views
from biasvar.plotting.primitives.axes import set_tick_format

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.xdist_group("figures"),
    pytest.mark.usefixtures("small_diagnosis"),
]

PROFILE_VIEWS = ["where", "fits_simple", "fits", "fits_flexible"]
EXPECTED_VIEWS = {
    "sweep": ["parts", "split", *PROFILE_VIEWS],
    "boundary": ["parts", "split", "bias_map", "variance_map"],
    "predictions": ["parts", "split"],
    "selection": ["fit", "validation", "predicted"],
    "curve": ["learning", "parts_by_size", "fit"],
    "diagnosis": ["parts", "split", "learning", "parts_by_size", "fit", "predicted"],
    "tradeoff": ["parts", *PROFILE_VIEWS],
    "kfold": ["validation", *PROFILE_VIEWS],
    "slope": ["identities", "lines", "slopes", "variance"],
}


def extract_line_data(view):
    ax = Figure().add_subplot()
    view.draw(ax)
    return [line.get_xydata() for line in ax.lines]


@pytest.mark.parametrize("name", EXPECTED_VIEWS)
def test_an_unknown_view_lists_the_available_ones(name):
    with pytest.raises(bv.InputError, match=f"It has: {', '.join(EXPECTED_VIEWS[name])}\\.$"):
        get_result(name).plot(view="pie")


@pytest.mark.parametrize("name", FACTORIES)
def test_a_loaded_result_draws_the_same(name, tmp_path):
    result = get_result(name)
    result.save(tmp_path / "result.json")
    original_views = build_views(result)
    for view_name, view in build_views(bv.load(tmp_path / "result.json")).items():
        actual = extract_line_data(view)
        if view_name != "fit":
            expected = extract_line_data(original_views[view_name])
        elif name == "selection":  # the curve and its band are saved, and the rows are not
            expected = extract_line_data(original_views["fit"])[:2]
        else:  # so are the binned means
            actual, expected = actual[:1], extract_line_data(original_views["predicted"])[1:2]
        np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("name", ["surface", "diagnosis"])
def test_a_sheet_has_every_view(name):
    titles = {view.title for view in build_export_views(get_result(name)).values()}
    assert titles <= set(extract_svg_texts(get_result(name)))


@pytest.mark.parametrize(
    ("suffix", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_saving_changes_neither_pyplot_nor_the_settings(tmp_path, suffix, signature):
    path = tmp_path / f"sheet.{suffix}"
    with mpl.rc_context({"text.color": "red", "text.usetex": True}):
        before = {key: mpl.rcParams[key] for key in mpl.rcParams if key != "backend"}
        get_result("predictions").save(path)
        assert before == {key: mpl.rcParams[key] for key in before}
    assert path.read_bytes().startswith(signature)
    assert not pyplot.get_fignums()


def test_without_axes_the_figure_belongs_to_pyplot():
    ax = get_result("selection").plot()
    assert pyplot.gcf() is ax.figure
    pyplot.close(ax.figure)
    with pytest.raises(bv.InputError, match="one matplotlib Axes"):
        get_result("selection").plot(Figure().subplots(2))


def test_model_is_refused_for_a_view_of_all_candidates():
    with pytest.raises(bv.InputError, match="does not show a single candidate"):
        draw(get_result("sweep"), "parts", "degree 2")


def test_files_omit_figures_of_rounding_error():
    exact = bv.diagnose(X, 2 * X[:, 0], bv.polynomials([0, 1]), remedies=False, noise=0)
    assert list(build_export_views(exact)) == ["parts", "fit"]


def test_special_characters_in_tick_labels_stay_text():
    result = bv.cross_validate({label: Ridge() for label in SPECIAL_LABELS}, X, Y, 2, n_jobs=1)
    expected = {label.replace("\x07b\uffff", "\\x07b\ufffd") for label in SPECIAL_LABELS}
    assert expected <= set(extract_svg_texts(result, "validation"))
    assert render_sheet(result, "png")


@pytest.mark.parametrize("labels", [SPECIAL_LABELS[:3], SPECIAL_LABELS[3:]])
def test_special_characters_in_legends_stay_text(labels):
    models = {label: Ridge() for label in labels}
    result = bv.learning_curve(models, "cubic", sizes=[20, 40], n_rounds=3, n_jobs=1)
    expected = {label.replace("\x07b\uffff", "\\x07b\ufffd") for label in labels}
    assert expected <= set(extract_svg_texts(result))


@pytest.mark.parametrize("limits", [(1e-3, 1e-3 + 2e-10), (-2e4, 1e5), (0, 1e-3)])
def test_each_tick_label_equals_its_position(limits):
    ax = Figure().add_subplot(xlim=limits)
    set_tick_format(ax.xaxis)
    texts = [tick.get_text().replace(",", "").replace("−", "-") for tick in ax.get_xticklabels()]
    assert_allclose(np.array(texts, float), ax.get_xticks(), rtol=0, atol=np.ptp(limits) / 1000)
