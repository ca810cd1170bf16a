"""A problem whose error is known in closed form: a line, with noise that grows with `hard`."""

import numpy as np
import pandas as pd


def draw_rows(row_count, seed, hard_fraction=0.2, size_range=(1, 3)):
    """The noise has variance 9 where `hard` is "yes", and otherwise 1."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.uniform(*size_range, row_count),
            "age": rng.normal(40, 10, row_count),
            "hard": np.where(rng.random(row_count) < hard_fraction, "yes", "no"),
            "kind": rng.choice(["oak", "elm", "ash"], row_count, p=[0.6, 0.3, 0.1]),
            "unused": rng.normal(size=row_count),
        }
    )
    mean = 4 * X["size"].clip(upper=3) + 0.2 * X["age"] + 3 * (X["kind"] == "oak")
    noise = rng.normal(size=row_count) * np.where(X["hard"] == "yes", 3, 1)
    return X, (mean + noise).rename("price")
