"""Figures that compare candidates, or show the fit of one."""
