"""sliceline on the same out-of-fold losses, with each feature binned at its deciles."""

import warnings

import numpy as np
import pandas as pd
from sliceline import Slicefinder


def _bin_features(X, like):
    def bin_feature(name):
        if X[name].dtype.kind not in "iufM" or like[name].nunique() <= 10:
            return X[name].astype(str).fillna("nan")
        edges = like[name].quantile(np.arange(1, 10) / 10).drop_duplicates()
        return pd.Series(edges.searchsorted(X[name]), X.index).mask(X[name].isna(), -1).astype(str)

    return np.column_stack([bin_feature(name).to_numpy(object) for name in X])


def find_best_slice(X, losses, X_new=None):
    """Return the row mask of the best slice, in `X_new` if given, or None if there is no slice."""
    tested = losses.notna().to_numpy()
    finder = Slicefinder(alpha=0.95, k=1, max_l=2, min_sup=20, verbose=False)
    with warnings.catch_warnings(action="ignore"):
        finder.fit(_bin_features(X, X)[tested], losses[tested].to_numpy())
    if not len(finder.top_slices_):
        return None
    bins = _bin_features(X if X_new is None else X_new, X)
    conditions = [(i, value) for i, value in enumerate(finder.top_slices_[0]) if value is not None]
    return np.all([bins[:, i] == value for i, value in conditions], axis=0)
