"""The examples in the manual and in docstrings run, and the manual's links and lists are true."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import matplotlib as mpl
import nbformat
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

import biasvar as bv
from biasvar.cli.main import main
from biasvar.utils import limits

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_diagnosis")]

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
for_each_export = pytest.mark.parametrize(
    "name", [name for name in bv.__all__ if name not in ("PROBLEMS", "__version__")]
)


@pytest.fixture(autouse=True)
def isolate_examples(tmp_path, monkeypatch):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def get_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_notebook_runs_and_draws_four_figures(tmp_path, monkeypatch):
    # The kernel's threads and workers would otherwise compete with the other tests for the cores.
    for name in ("OMP_NUM_THREADS", "PYTHON_CPU_COUNT", "LOKY_MAX_CPU_COUNT"):
        monkeypatch.setenv(name, "1")
    notebook = nbformat.read(ROOT / "docs" / "classroom.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 4


@for_each_page
def test_manual_examples_run(page):
    """Python blocks run in order, as do shell lines that call biasvar."""
    namespace = {}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for arguments in re.findall(r"(?:^|bin/)biasvar (.*)", code, re.M):
            assert main(shlex.split(arguments, comments=True)) == 0, arguments


@for_each_export
def test_docstring_examples_give_the_documented_output(name):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(getattr(bv, name), name, globs={}):
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


@for_each_export
def test_docstring_has_numpydoc_sections_and_every_parameter(name):
    export = getattr(bv, name)
    docstring = inspect.getdoc(export)
    sections = set(re.findall(r"^(\w+)\n-+$", docstring, re.M))
    if inspect.isclass(export):
        assert "Examples" in sections
        assert sections & {"Parameters", "Attributes"}
        return
    assert {"Parameters", "Returns", "Examples"} <= sections
    entries = re.findall(r"^([*\w, ]+) : ", docstring, re.M)
    documented = set(re.findall(r"\w+", " ".join(entries)))
    assert set(inspect.signature(export).parameters) <= documented


@for_each_page
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in get_anchors(target), f"{path}#{anchor}"


def test_reference_lists_every_export_and_limit():
    assert [name for name in bv.__all__ if f"`{name}" not in REFERENCE] == []
    all_limits = [limit for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert [limit for limit in all_limits if f"| {limit.maximum:,} |" not in REFERENCE] == []


def test_reference_lists_every_note_code():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    codes = re.findall(r'Note\(\s*"(\w+)"', source)
    assert [code for code in codes if f"`{code}`" not in REFERENCE] == []
