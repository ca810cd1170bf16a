"""The data sets bundled with scikit-learn, which commands accept as `example:NAME`."""

import pandas as pd
lazy from sklearn import datasets

from biasvar.utils.checks import check_choice

EXAMPLE_PREFIX = "example:"
# The name of each example's target column.
EXAMPLE_TARGETS = {"diabetes": "progression", "wine": "cultivar", "breast_cancer": "diagnosis"}


def load_example_table(name: str) -> pd.DataFrame:
    target = EXAMPLE_TARGETS[check_choice(name, "example", EXAMPLE_TARGETS)]
    if name == "diabetes":
        bunch = datasets.load_diabetes(scaled=False)
        values = bunch.target
    else:
        bunch = getattr(datasets, f"load_{name}")()
        values = bunch.target_names[bunch.target]
    return pd.DataFrame(bunch.data, columns=list(bunch.feature_names)).assign(**{target: values})
