"""The labs' pages: their outline, their mathematics and the labels of their numbers."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest
from jinja2 import DictLoader, Environment

import biasvar as bv
from biasvar.labs import kfold, slope
from biasvar.plotting.report.mathml import MathExtension
from biasvar.plotting.report.page import render_page
from biasvar.results.formatting import format_number

pytestmark = pytest.mark.xdist_group("lessons")

FACTORIES = {
    "tradeoff": lambda: bv.load(Path(__file__).parents[2] / "formats" / "Lab-1.json"),
    "kfold": lambda: kfold.report(sizes=[30], degrees=[8], n_rounds=3),
    "slope": lambda: slope.report(n_rounds=50),
}
HEADINGS = ["The question", "The model", "The picture", "The result", "What to conclude"]


@cache
def get_html(name):
    return render_page(FACTORIES[name]())


def parse_formulas(html):
    return [ElementTree.fromstring(text) for text in re.findall("<math.*?</math>", html, re.S)]


def collect_identifiers(html):
    return {element.text for root in parse_formulas(html) for element in root.iterfind(".//{*}mi")}


@pytest.mark.parametrize("name", FACTORIES)
def test_a_lesson_has_its_outline_and_collapsed_proofs(name):
    html = get_html(name)
    assert re.findall("<h2>(.*?)</h2>", html)[:6] == [*HEADINGS, "The proofs"]
    proofs = re.search('id="proofs">(.*?)</section>', html, re.S)[1]
    assert proofs.count("<details") == proofs.count("∎") >= 2
    assert not re.search("<details[^>]* open", proofs)


@pytest.mark.parametrize("name", FACTORIES)
def test_formulas_are_mathml_without_latex_or_inline_styles(name):
    body = re.search("<main.*</main>", get_html(name), re.S)[0]
    assert len(parse_formulas(body)) > 30
    assert not re.search(r"[$\\]| style=", body)


@pytest.mark.parametrize("name", FACTORIES)
def test_every_symbol_before_the_proofs_is_defined(name):
    lesson = get_html(name).partition('id="proofs"')[0]
    symbols = re.search('<dl class="symbols">.*?</dl>', lesson, re.S)[0]
    undefined = collect_identifiers(lesson) - collect_identifiers(symbols)
    assert {symbol for symbol in undefined if symbol.isalpha()} == set()


def test_the_kfold_lesson_distinguishes_the_mean_test_error_from_the_median_loss():
    html = get_html("kfold")
    median_loss = format_number(FACTORIES["kfold"]().rows[0].typical_error)
    assert "Median 5-fold loss of 3 runs" in html
    assert "Mean test error of degree 8, N = 30" in html
    assert f"The median cross-validation loss, {median_loss}, is another quantity" in html


@pytest.mark.parametrize("name", ["kfold", "slope"])
def test_a_lab_saved_without_the_optional_fields_renders(name):
    lab = replace(FACTORIES[name](), settings=None, slope_distribution=None, profile=None)
    html = render_page(lab)
    assert html.count("<figure") == 1
    assert lab.conclusions[-1][:40] in html


def test_only_the_source_of_a_lab_template_is_typeset():
    loader = DictLoader(dict.fromkeys(["labs/a.html", "b.html"], "$x$ {{ value }}"))
    environment = Environment(loader=loader, extensions=[MathExtension], autoescape=True)
    html = environment.get_template("labs/a.html").render(value="$y$")
    assert collect_identifiers(html) == {"x"}
    assert html.endswith("$y$")
    assert environment.get_template("b.html").render(value="") == "$x$ "
