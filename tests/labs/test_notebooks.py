"""The labs' notebooks run, and their saved output is current."""

from pathlib import Path

import matplotlib as mpl
import nbformat
import pytest
from matplotlib import pyplot

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def isolate_pyplot():
    mpl.use("agg")
    pyplot.close("all")  # those that an earlier test left open
    with mpl.rc_context():
        yield
    pyplot.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tradeoff", "kfold", "slope"])
def test_each_cell_reproduces_its_saved_output(name, capsys):
    notebook = nbformat.read(DOCS_DIRECTORY / f"lab-{name}.ipynb", as_version=4)
    nbformat.validate(notebook)
    namespace = {}
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        exec(cell.source, namespace)  # a kernel takes longer to start than the cells to run
        assert capsys.readouterr().out == "".join(output.get("text", "") for output in cell.outputs)
        saved_figure_count = sum("image/png" in output.get("data", ()) for output in cell.outputs)
        assert len(pyplot.get_fignums()) == saved_figure_count
        pyplot.close("all")
