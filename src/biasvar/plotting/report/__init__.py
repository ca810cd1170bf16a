"""A result as HTML: a self-contained page, or the output of a notebook cell."""

from biasvar.plotting.report.page import render_notebook, render_page

__all__ = ["render_notebook", "render_page"]
