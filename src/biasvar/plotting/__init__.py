"""Figures and HTML reports of results.

`catalog` lists the views that a result has, and `rendering` draws them on axes or into files. The
views themselves are in `candidates/`, `diagnosis/`, `shift/`, `simulation/` and `lab_plots`, and
are built from `primitives/`.
"""

from biasvar.plotting.rendering import plot, render_sheet

__all__ = ["plot", "render_sheet"]
