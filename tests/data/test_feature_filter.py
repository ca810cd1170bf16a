"""Columns that are withheld from a user's model."""

import numpy as np
import pandas as pd
from helpers import (
    compute_cv_error,
    make_linear_data,
)
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import biasvar as bv
from biasvar.data.model_requirements import ModelRequirements
from biasvar.data.prepare import AnnotatedTable, prepare_table
from biasvar.results.text import build_text
from biasvar.utils.options import Options

X, Y = make_linear_data()
FRAME = pd.DataFrame(X, columns=["a", "b"])
SORTED_CLASSES = np.repeat(["case", "control"], 100)


def test_saved_index_is_dropped_unless_the_model_selects_columns():
    table, forest = FRAME.assign(**{"Unnamed: 0": np.arange(200)}), RandomForestClassifier(5)
    assert compute_cv_error(forest, table, SORTED_CLASSES) == compute_cv_error(
        forest, FRAME, SORTED_CLASSES
    )
    selector = make_pipeline(make_column_transformer(("passthrough", [2])), forest)
    result = bv.cross_validate(selector, table, SORTED_CLASSES, n_jobs=1)
    assert "--exclude 'Unnamed: 0'" in build_text(result).alerts[0]


def test_filter_and_builtin_models_profile_a_row_counter_alike():
    """The rows are sorted by class, but not by the classes' numeric labels."""
    table, y = FRAME.assign(seq=np.arange(200)), np.repeat([2, 0, 3, 1], 50)
    arguments = y, Options(task="classification"), ModelRequirements(), 8
    filtered = prepare_table(AnnotatedTable(table, frozenset(), drop_unused=True), *arguments)
    assert filtered.unfiltered_profiles == prepare_table(table, *arguments).get_profiles()
    assert list(filtered.data.X.columns) == ["a", "b"]
