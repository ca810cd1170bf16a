"""Category labels that are variant spellings of each other."""

import pandas as pd

import biasvar as bv


def test_similar_categories_are_reported():
    X = pd.DataFrame({"city": ["Paris", "paris", "St. Louis", "St. Louis.", "Rome"] * 4})
    result = bv.cross_validate("baseline", X, ["Yes", "yes", "no", "no"] * 5, 2, n_jobs=1)
    [message] = (note.message for note in result.notes if note.code == "similar_categories")
    assert "'Paris' and 'paris', 'St. Louis' and 'St. Louis.' in city" in message
    assert "'Yes' and 'yes' in y" in message
    assert "Rome" not in message
