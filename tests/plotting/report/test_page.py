"""The report, tested in a real browser."""

import re
import subprocess
from dataclasses import replace
from functools import cache
from itertools import product

import housing_results
import numpy as np
import pandas as pd
import pytest
from browsers import ChromiumTab, Medium, find_program, launch_firefox
from shift_records import make_feature, make_shift
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline

import biasvar as bv
from biasvar.labs import kfold, slope, tradeoff
from biasvar.plotting.catalog import build_export_views, resolve_displayed_result
from biasvar.plotting.report import render_page
from biasvar.results.formatting import format_estimate, format_number
from biasvar.results.text import build_text

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("browser"),
    pytest.mark.usefixtures("small_diagnosis"),
]

MARKUP = "</script><img src=x onerror=alert(1)>$x^$中"
PHONE = {"width": 390, "height": 844}
A4_WITHOUT_MARGINS = Medium(688, "print")
BROWSER_NAMES = ["chromium", "firefox"]
# An estimate with its interval, or an interval alone.
INTERVAL = re.compile(r"(?:({0}) \()?({0}) to ({0})".format(r"[-+−]?\d[\d,.]*(?:e[-+]\d+)?"))
# The text of each visible cell that overflows its table or its own box, or breaks within a number.
FIND_CUT_CELLS = """[...document.querySelectorAll("th, td, caption")].filter((cell) => {
    if (!cell.checkVisibility()) return false;
    const box = cell.getBoundingClientRect(), range = document.createRange();
    const frame = cell.closest(".bv-table").getBoundingClientRect();
    if (box.right > frame.right + 1 || cell.scrollWidth > cell.clientWidth + 1) return true;
    const texts = cell.tagName == "TD" ? [...cell.childNodes].map((n) => n.firstChild ?? n) : [];
    return texts.some((text) => [...text.data.matchAll(/\\d[-\\d.,e]*/g)].some((number) => {
        range.setStart(text, number.index);
        range.setEnd(text, number.index + number[0].length);
        return range.getClientRects().length > 1;
    }));
}).map((cell) => cell.textContent)"""
# For a sample of each chart's marks: the tooltip on hover, and the texts of all marks near it.
HOVER_OVER_MARKS = """[...document.querySelectorAll(".bv-chart svg")]
    .filter((chart) => chart.checkVisibility()).flatMap((chart) => {
    const marks = [...chart.querySelectorAll(".bv-tooltips > g")];
    const boxes = marks.map((mark) => mark.querySelector("circle").getBoundingClientRect());
    const step = Math.ceil(boxes.length / 12);
    return boxes.filter((_, i) => i % step == 0).map(({ x, y, width, height }) => {
        const position = { clientX: x + width / 2, clientY: y + height / 2 };
        chart.dispatchEvent(new PointerEvent("pointermove", position));
        const near = marks.filter((mark, i) =>
            Math.hypot(boxes[i].x - x, mark.matches(".bv-column") ? 0 : boxes[i].y - y) < 9);
        return [document.getElementById("tooltip").textContent, near.map((m) => m.dataset.text)];
    });
})"""
MEASURE_SMALLEST_FONT = """Math.min(...[...document.querySelectorAll("svg text")]
    .filter((text) => text.ownerSVGElement.checkVisibility()).map((text) =>
    parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a))"""


def diagnose_with_leakage():
    x, y = bv.PROBLEMS["cubic"].sample(100)
    X = pd.DataFrame({"x": x[:, 0], MARKUP: 2 * y})
    result = bv.diagnose(X, pd.Series(y, name="<b>y</b>"), "linear", remedies=False, n_jobs=1)
    return replace(result, run=replace(result.run, command=f"biasvar diagnose {MARKUP}"))


FACTORIES = {
    "sweep": lambda: bv.simulate(bv.polynomials([1, 2, 5, 12]), "sine"),
    "markup": lambda: bv.simulate(
        {MARKUP: LinearRegression(), "w" * 300: Ridge(1e3)}, "sine", 30, 5, n_jobs=1
    ),
    "many": lambda: bv.simulate(bv.vary(Ridge(), alpha=np.logspace(-2, 4, 200)), "sine", 30, 20),
    "boundary": lambda: bv.simulate(KNeighborsClassifier(), "pinwheel", 60, 4, n_jobs=1),
    "selection": lambda: bv.select(bv.polynomials(range(4)), *bv.PROBLEMS["cubic"].sample(100)),
    "coefficients": lambda: bv.select(
        bv.polynomials(8), pd.Series(np.arange(100.0, 140), name="horsepower"), np.cos(range(40))
    ),
    "curve": lambda: bv.learning_curve(bv.polynomials([1, 3]), "cubic", n_rounds=10),
    "leakage": diagnose_with_leakage,
    "cancer": lambda: bv.diagnose(
        *load_breast_cancer(return_X_y=True, as_frame=True),
        {"baseline": "baseline", "linear": "linear"},
        remedies=False,
        noise=0.01,
        n_jobs=1,
    ),
    "neighbours": lambda: bv.select(
        bv.vary(KNeighborsRegressor(), n_neighbors=range(1, 41)), *load_diabetes(return_X_y=True)
    ),
    "validation": lambda: bv.cross_validate(
        bv.vary(Ridge(), alpha=[1, 9], fit_intercept=[True, False]),
        *load_diabetes(return_X_y=True),
        metrics=["mae", "r2"],
        n_jobs=1,
    ),
    "grid": lambda: bv.select(
        bv.vary(Ridge(), alpha=np.logspace(-4, 3, 8), tol=np.logspace(-8, -1, 8)),
        *load_diabetes(return_X_y=True),
        cv=2,
        n_jobs=1,
    ),
    "decomposition": lambda: bv.decompose(
        bv.polynomials([1, 3, 5]), *bv.PROBLEMS["cubic"].sample(60), noise=0.01
    ),
    "time": housing_results.diagnose_prices_over_time,
    "costs": housing_results.diagnose_sales_with_costs,
    "predictions": housing_results.diagnose_predicted_prices,
    "tradeoff": lambda: tradeoff.report(degrees=[1, 3, 8], n_rounds=20),
    "shift": lambda: make_shift(concept=1e5, features=(make_feature(MARKUP),), target=MARKUP),
    "kfold": lambda: kfold.report(sizes=[30, 100], degrees=[3, 8], n_rounds=2),
    "slope": lambda: slope.report(n_rounds=200),
}
# The page of many candidates is slow, and has the layout of the sweep.
CHROMIUM_PAGES = [name for name in FACTORIES if name != "many"]
ONE_PAGE_PER_KIND = [
    *("validation", "selection", "grid", "decomposition", "sweep", "curve"),
    *("time", "costs", "predictions", "shift", "tradeoff", "kfold", "slope"),
]


@cache
def get_result(name):
    return FACTORIES[name]()


@cache
def get_html(name):
    return render_page(get_result(name))


@pytest.fixture(scope="module")
def browser():
    chromium = find_program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # An emulated GPU takes most of the processor time.
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def shared_pages(browser):
    """One tab with scripts and one without, since opening a tab costs more than most tests."""
    return {
        is_enabled: browser.new_page(offline=True, java_script_enabled=is_enabled)
        for is_enabled in (True, False)
    }


@pytest.fixture
def open_report(shared_pages, tmp_path):
    """A function that opens a report. The test fails on any console message or request."""
    events = []
    listeners = dict.fromkeys(
        ("console", "pageerror", "dialog"), lambda event: events.append(event)
    )

    def record_request(request):
        if not request.url.startswith((tmp_path.as_uri(), "data:")):
            events.append(request.url)

    def open_page(name, html=None, viewport=None, scripts=True, color_scheme="light"):
        path = tmp_path / f"{name}.html"
        path.write_text(html or get_html(name), "utf-8")
        page = shared_pages[scripts]
        page.set_viewport_size(viewport or {"width": 1280, "height": 720})
        page.emulate_media(media="null", color_scheme=color_scheme)
        page.mouse.move(0, 0)
        page.goto(path.as_uri())
        return page

    listeners["request"] = record_request
    for page in shared_pages.values():
        for event, listener in listeners.items():
            page.on(event, listener)
    yield open_page
    for page in shared_pages.values():
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert not events


@pytest.fixture(scope="module")
def firefox_tab(tmp_path_factory):
    with launch_firefox(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def open_tab(browser_name, request, tmp_path):
    """A function that opens a report in the browser that the test is parametrized with."""

    def open_in_browser(name, html=None):
        if browser_name == "chromium":
            return ChromiumTab(request.getfixturevalue("open_report")(name, html))
        tab = request.getfixturevalue("firefox_tab")
        (path := tmp_path / f"{name}.html").write_text(html or get_html(name), "utf-8")
        tab.open_file(path)
        return tab

    return open_in_browser


@pytest.mark.parametrize(
    ("browser_name", "name"),
    [*product(["chromium"], CHROMIUM_PAGES), *product(["firefox"], ONE_PAGE_PER_KIND)],
)
def test_text_is_legible_in_print_on_a_desktop_and_on_a_phone(open_tab, browser_name, name):
    tab = open_tab(name)
    faults = {"labels": tab.evaluate("disablePainting(), findAmbiguousLabels()")}
    find_faults = f"[...findLayoutFaults(), ...{FIND_CUT_CELLS}]"
    # Colours do not depend on the browser or the width.
    if browser_name == "chromium":
        find_faults += ".concat(findLowContrast())"

    tab.set_medium(A4_WITHOUT_MARGINS)
    faults["print"] = tab.evaluate(find_faults)
    printed_text = " ".join(tab.evaluate("document.body.innerText").split())
    tables = build_text(resolve_displayed_result(get_result(name))[0]).tables
    cells = [cell for table in tables for row in table.rows for cell in row[1:]]
    faults["unprinted cells"] = [cell for cell in cells if cell not in printed_text]

    tab.set_medium(Medium(1280))
    faults["desktop"] = tab.evaluate(f"unfoldSections(), moveSlider('min'), {find_faults}")
    tab.set_medium(Medium(PHONE["width"], color_scheme="dark"))
    faults["phone"] = tab.evaluate(f"moveSlider('max'), {find_faults}")
    messages = [f"{check}: {fault}" for check in faults for fault in faults[check]]
    assert not messages, "\n".join(messages)
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    min_font_size = 8 if name == "grid" else 9.4  # its 64 cells have smaller text
    assert min_font_size <= tab.evaluate(MEASURE_SMALLEST_FONT) < 20
    if browser_name == "chromium":
        hovers = tab.evaluate(HOVER_OVER_MARKS)
        assert hovers
        assert [tooltip for tooltip, nearby_texts in hovers if tooltip not in nearby_texts] == []


@pytest.mark.parametrize("browser_name", BROWSER_NAMES)
def test_the_layout_checks_detect_faults(open_tab):
    tab = open_tab(
        "faults",
        """<!doctype html><main id="page"><p style="margin-bottom: -2em">upper</p><p>lower</p>
        <p style="color: #0f9d77">green</p><div class="bv-chart"><svg><g class="bv-axis">
        <text x="20" y="50">same</text><text x="90" y="90">same</text></g>
        <path d="M80 70h70v30h-70z" fill="#333"/>
        <text transform="translate(40 70) rotate(-90)">rotated</text></svg></div></main>""",
    )
    tab.set_medium(Medium(1280))
    overlaps = tab.evaluate("findLayoutFaults()")
    assert [sorted(re.findall(r"page: (\w+)", fault)) for fault in overlaps] == [
        ["lower", "upper"],
        ["rotated", "same"],
    ]
    assert tab.evaluate("findAmbiguousLabels()") == ["page: same is ambiguous"]
    assert [fault.split()[1] for fault in tab.evaluate("findLowContrast()")] == ["green", "same"]


@pytest.mark.parametrize("name", ["time", "costs", "predictions"])
def test_long_names_are_not_abbreviated(name):
    texts = "".join(re.findall("<text .*?>(.*?)</text>", get_html(name)))
    assert housing_results.STYLES[1] in texts
    assert "…" not in texts


@pytest.mark.parametrize("name", ["time", "predictions", "shift", "sweep"])
def test_an_estimate_and_its_interval_share_one_notation(name):
    intervals = INTERVAL.findall(re.sub("</?span.*?>", "", get_html(name)))
    assert intervals
    for numbers in intervals:
        assert len({"e" in number for number in numbers if number not in ("", "0")}) <= 1, numbers


def test_on_a_phone_each_number_is_shown_with_its_model_and_header(open_report):
    result = get_result("cancer")
    card = open_report("cancer", viewport=PHONE).locator("#candidates tr.bv-highlighted")
    assert card.locator("th").inner_text() == "linear"
    cell = card.locator("td").first
    assert cell.inner_text() == format_number(result.row("linear").error)
    header = cell.evaluate("cell => getComputedStyle(cell, '::before').content")
    assert header == f'"{result.loss_function.title}"'


def test_print_shows_the_chosen_model_after_the_slider_moves(open_report):
    page = open_report("selection")
    page.locator("#complexity input").fill("0")
    assert "The fit of degree 0" in page.inner_text("main")
    page.emulate_media(media="print")
    printed_text = page.inner_text("main")
    page.emulate_media(media="screen")
    assert get_result("selection").equation.text in printed_text
    assert "The fit of degree 0" not in printed_text


def test_long_coefficients_stay_whole_beside_their_standard_errors(open_report):
    page = open_report("coefficients", viewport=PHONE)
    assert page.evaluate(FIND_CUT_CELLS) == []
    for row in page.locator(".bv-equation tbody tr").all()[-2:]:
        coefficient, error = (cell.bounding_box() for cell in row.locator("td").all())
        assert coefficient["y"] == error["y"]
        assert 0 <= coefficient["x"] <= error["x"] - coefficient["width"] + 1


@pytest.mark.parametrize("browser_name", BROWSER_NAMES)
def test_folded_sections_are_printed_and_no_page_ends_with_a_heading(open_tab, browser_name):
    command = [find_program("pdftotext"), "-layout", "-", "-"]
    tab = open_tab("cancer")
    tab.set_medium(A4_WITHOUT_MARGINS)
    read_texts = "queryElements({!r}).map((element) => element.textContent)".format
    folded_texts = tab.evaluate(read_texts("details:not([open]) :is(td, dt)"))
    headings = tab.evaluate(read_texts("h2, h3, caption, figcaption strong"))
    text = subprocess.check_output(command, input=tab.print_pdf()).decode()
    assert folded_texts
    assert set(" ".join(folded_texts).split()) - set(text.split()) == set()
    last_lines = {sheet.strip().splitlines()[-1].strip() for sheet in text.split("\f")[:-1]}
    assert not last_lines.intersection(headings)


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 720}])
def test_without_scripts_the_first_screen_has_the_verdict_remedy_and_figure(open_report, viewport):
    result = get_result("cancer")
    page = open_report("cancer", viewport=viewport, scripts=False)
    assert page.text_content(".bv-verdict") == build_text(result).explanation[0]
    assert result.advice[0].message in page.text_content("#remedy")
    figure_box = page.locator("#main-figure svg").bounding_box()
    assert figure_box["y"] + figure_box["height"] < viewport["height"]
    assert page.is_hidden("#tables table")
    page.click("#tables summary")
    assert page.is_visible("#tables table")


def test_the_highlighted_row_of_a_long_table_is_visible(open_report):
    page = open_report("neighbours")
    assert page.locator(".bv-highlighted:visible th").inner_text() == get_result("neighbours").best
    assert page.locator("#candidates tbody tr:visible").count() < 10


def test_a_bar_has_a_tooltip_along_its_whole_row(open_report):
    page = open_report("cancer")
    chart = page.locator("[data-view=parts] svg")
    chart.scroll_into_view_if_needed()
    chart_box = chart.bounding_box()
    for row in get_result("cancer").rows:
        box = chart.locator("text", has_text=row.model).bounding_box()
        for x in (box["x"] + box["width"] + 15, chart_box["x"] + 0.9 * chart_box["width"]):
            page.mouse.move(x, box["y"] + box["height"] / 2)
            expected = f"{row.model}\nerror: {format_estimate(row, 'error')}"
            assert page.text_content("#tooltip").startswith(expected)


def test_the_slider_fills_a_projector_and_updates_the_whole_page(open_report):
    result = get_result("sweep")
    page = open_report("sweep", viewport={"width": 1920, "height": 1080})
    figure_box = page.locator("#primary svg:visible").bounding_box()
    assert figure_box["width"] > 1000
    assert figure_box["y"] + figure_box["height"] < 1080
    assert page.text_content("#model") == result.primary_model
    for key, label in (("Home", "degree 1"), ("ArrowRight", "degree 2")):
        page.press("input", key)
        values = [result.row(label)[name] for name in ("bias_sq", "variance", "noise", "error")]
        assert page.locator(".value:visible").all_text_contents() == [*map(format_number, values)]
        titles = page.locator("[data-stop] strong:visible").all_text_contents()
        assert titles == [f"Underfitting: {label}", f"Components along x: {label}"]
        assert page.get_attribute("#overview .current", "data-model") == label
        assert page.text_content("#candidates tr.current th") == label
    central = page.locator('#primary path[stroke="#dd6b10"]:visible').first.get_attribute("d")
    heights = np.array(re.findall(r"[ML] \S+ (\S+)", central), dtype=float)
    assert np.corrcoef(heights, result.profile.models["degree 2"].central)[0, 1] < -0.9999
    page.press("input", "End")
    assert page.locator(".value:visible").first.text_content() == "unknown"


def test_without_scripts_the_slider_shows_the_best_candidate(open_report):
    page = open_report("sweep", scripts=False)
    assert page.is_hidden("input")
    title = page.locator("#primary strong:visible").inner_text()
    assert title.endswith(get_result("sweep").primary_model)


def test_a_selections_slider_updates_the_curve_and_its_equation(open_report):
    page = open_report("selection")
    page.press("input", "Home")
    page.press("input", "ArrowRight")
    assert page.locator("#primary strong:visible").inner_text() == "The fit of degree 1"
    cells = page.locator('#values td[data-name="coefficient"]:visible').all_text_contents()
    X, y = bv.PROBLEMS["cubic"].sample(100)
    np.testing.assert_allclose(np.array(cells, float), np.polyfit(X[:, 0], y, 1)[::-1], rtol=1e-4)


def test_the_slider_runs_from_simple_to_flexible_and_the_page_stays_small(open_report):
    rows = get_result("many").rows
    page = open_report("many")
    for key, row in (("Home", rows[-1]), ("End", rows[0])):
        page.press("input", key)
        assert page.text_content("#model") == row.model
    assert "of the 200 candidates" in get_html("many")
    assert len(get_html("many")) < 2_000_000


def test_tooltips_show_on_hover_and_by_arrow_keys(open_report):
    page = open_report("selection")
    page.locator("#overview .bv-tooltips circle").nth(2).hover()
    assert page.is_visible("#tooltip")
    error = format_estimate(get_result("selection").rows[2], "error")
    assert page.text_content("#tooltip").startswith(f"degree 2\nerror: {error}")
    page.mouse.move(0, 0)
    assert page.text_content("#tooltip") == ""
    for label in ("degree 0", "degree 1"):
        page.press("#overview svg", "ArrowRight")
        assert page.text_content("#tooltip").startswith(label)
    page.press("#overview svg", "Escape")
    assert page.text_content("#tooltip") == ""


def test_each_hotspot_lies_on_its_marker(open_report):
    page = open_report("selection")
    read = "(elements, names) => elements.map((e) => names.map((name) => +e.getAttribute(name)))"
    for selector in ("#overview", "#primary [data-stop]:not([hidden])"):
        markers = np.array(page.locator(f"{selector} use").evaluate_all(read, ["x", "y"]))
        hotspots = page.locator(f"{selector} .bv-tooltips circle").evaluate_all(read, ["cx", "cy"])
        assert np.abs(markers - hotspots[-1]).max(axis=1).min() < 0.1


def test_after_leakage_the_cleaned_result_comes_first_and_both_have_figures(open_report):
    result = get_result("leakage")
    cleaned = result.leak_free()
    page = open_report("leakage")
    remaining_text = page.text_content("main")
    for passage in [
        build_text(result).alerts[0],
        f"Without {MARKUP}",
        build_text(cleaned).explanation[0],
        cleaned.advice[0].message,
        "With nothing left out",
        build_text(result).summary_paragraphs[0],
        result.run.command,
    ]:
        assert passage in remaining_text
        remaining_text = remaining_text.partition(passage)[2]
    original_views = page.locator("#original figure").evaluate_all(
        "figures => figures.map((figure) => figure.dataset.view)"
    )
    assert sorted(original_views) == sorted(build_export_views(result))
    for sentence in build_text(result).describe_error_locations(for_saving=True):
        assert sentence in page.text_content("#original")
    page.press("[data-view=parts] svg", "ArrowRight")
    assert format_estimate(cleaned.rows[0], "error") in page.text_content("#tooltip")


def test_each_lab_has_its_own_title():
    titles = [re.search("<title>(.*?)</title>", get_html(name))[1] for name in ("kfold", "slope")]
    assert "K-fold" in titles[0] != titles[1]


def test_markup_in_names_stays_text(open_report):
    page = open_report("leakage")
    assert page.title() == "Diagnosis: <b>y</b>"
    assert MARKUP in page.locator("#original th").all_text_contents()
    assert page.locator("img, b").count() == 0
    page = open_report("markup")
    page.press("input", "End")
    assert page.text_content("#model") == MARKUP
    page.press("[data-view=parts] svg", "ArrowRight")
    assert page.text_content("#tooltip").startswith(MARKUP)
    assert page.locator("img").count() == 0


def test_the_page_follows_the_colour_scheme(open_report):
    page = open_report("shift", color_scheme="dark")
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", colour))) < 50


def test_the_security_policy_allows_only_the_pages_own_code():
    policy = re.search(r'Content-Security-Policy" content="([^"]*)"', get_html("selection"))[1]
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy


def test_saving_a_report_again_gives_the_same_file(tmp_path):
    get_result("selection").save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == get_html("selection")


def test_notebook_outputs_share_no_ids_and_restyle_nothing(open_report):
    host = '<!doctype html><meta charset="utf-8"><table><tr><td id="host"><p>a</table><svg></svg>'
    outputs = [get_result(name)._repr_html_() for name in ("markup", "markup", "leakage")]
    assert not any("<script" in output for output in outputs)
    read_styles = """[...document.querySelectorAll("#host, #host p, body > svg")].map((element) => {
        const style = getComputedStyle(element);
        return [...style].map((name) => style.getPropertyValue(name));
    })"""
    expected = open_report("host", host).evaluate(read_styles)
    page = open_report("notebook", host + "".join(outputs))
    assert page.evaluate(read_styles) == expected
    ids = page.locator("[id]").evaluate_all("elements => elements.map((element) => element.id)")
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:url\(|href=")#([\w-]+)', "".join(outputs))) <= set(ids)


@pytest.mark.usefixtures("small_diagnosis")
def test_the_copy_button_copies_the_snippet_as_text(open_report, tmp_path):
    model = Pipeline([(MARKUP, Ridge(1e4))])
    result = bv.diagnose(*bv.PROBLEMS["cubic"].sample(60), model, noise=0.01)
    result.save(tmp_path / "saved.html")
    page = open_report("snippet", (tmp_path / "saved.html").read_text("utf-8"))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator(".bv-snippet button").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    [snippet] = (advice.snippet for advice in result.advice if advice.snippet)
    assert MARKUP in snippet
    assert page.evaluate("navigator.clipboard.readText()") == snippet
