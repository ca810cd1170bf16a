"""Draw the README's two pictures. It needs `chromium` on the path."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import biasvar as bv
from biasvar.cli.main import main

DOCS = Path(__file__).parent
COMMAND = ["diagnose", "example:diabetes", "--target", "progression", "--model", "tree"]

if __name__ == "__main__":
    with TemporaryDirectory() as directory, sync_playwright() as playwright:
        main([*COMMAND, "--out", str(report := Path(directory, "report.html"))])
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 1000}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        height = page.evaluate(
            "document.querySelector('.bv-snippet').getBoundingClientRect().bottom + 6"
        )
        page.screenshot(
            path=DOCS / "report.png", clip={"x": 0, "y": 0, "width": 1100, "height": height}
        )

    result = bv.simulate(bv.polynomials(range(1, 13)), "sine")
    figure = Figure(figsize=(12, 3.9), layout="constrained")
    for ax, model in zip(figure.subplots(1, 3), (None, "degree 1", "degree 8"), strict=True):
        result.plot(ax, model=model)
    figure.savefig(DOCS / "tradeoff.png", dpi=130)
