"""Engines for polynomials, splines and laws. They work on arrays, and load no scikit-learn."""
