"""Least-squares curves: polynomials, splines and non-linear laws.

Each kind has a `CurveSpec`, which fits a `Curve`. Two interfaces are built on the specifications:
the scikit-learn estimators in `regressors`, and the candidate grids that `polynomials`, `splines`
and `law` return. `inference` gives a fitted curve its standard errors and intervals.
"""
