"""Engines fit all the candidates of a `CandidateGrid` to a training set, and predict with them.

`base` defines the interface, and `dispatch` selects the engines for a grid. `refit` fits each
candidate separately, and is the reference that every other engine must reproduce.

- `estimators/` copies, seeds and fits one scikit-learn-style estimator.
- `shortcuts/` shares work between the candidates of an estimator grid.
- `curves/` fits polynomials, splines and laws on arrays, without scikit-learn.
"""
