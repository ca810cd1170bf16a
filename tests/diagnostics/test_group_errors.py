"""The error by group, against pandas, and the privacy of group labels."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import biasvar as bv
from biasvar.metrics.stats.subgroup_means import Subgroups
from biasvar.plotting.catalog import build_views
from biasvar.results.text import build_text


def diagnose_groups(groups, scales=1.0, **options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(len(groups), 2))
    y = X[:, 0] + scales * rng.normal(size=len(groups))
    options |= {"groups": groups, "noise": 0.5, "remedies": False, "n_jobs": 1}
    return bv.diagnose(X, y, LinearRegression(), **options)


def test_the_worst_group_is_named_only_outside_saved_files(tmp_path):
    names = np.array([f"Patient {index % 12}" for index in range(360)])
    weights = 1.0 + np.arange(360) % 5
    result = diagnose_groups(names, np.where(names == "Patient 7", 4, 1), sample_weight=weights)
    rows = result.predictions().assign(weight=weights)
    expected = rows.groupby(names).apply(lambda own: np.average(own.loss, weights=own.weight))
    errors = result.errors_by_group()
    pd.testing.assert_series_equal(errors.error, expected[errors.index], check_names=False)
    assert errors.index[errors.is_worse].tolist() == ["Patient 7"]
    assert result.by_group.worst[0].error_low < 16 < result.by_group.worst[0].error_high
    assert "significantly higher error: Patient 7" in str(result)

    result.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "group of position 7" in page
    assert "Patient" not in page + result.to_json()
    result.save(tmp_path / "result.json")
    loaded = bv.load(tmp_path / "result.json")
    assert "higher error: rank 1" in str(loaded)
    assert "groups" in build_views(loaded)
    with pytest.raises(bv.InputError, match="no group labels"):
        loaded.errors_by_group()


def test_thousands_of_equal_groups_give_a_short_section_without_an_alarm():
    result = diagnose_groups(np.arange(4000) // 2)
    assert (result.by_group.count, result.by_group.worse_count) == (2000, 0)
    sections = build_text(result).build_breakdowns(for_saving=True)
    [section] = (section for section in sections if section.name == "groups")
    assert len(section.tables[0].rows) == 10
    assert section.tables[0].rows[0][0].isdecimal()


def test_groups_of_one_row_have_no_section():
    assert diagnose_groups(np.arange(60)).by_group is None


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_intervals_cover_the_mean_of_autocorrelated_rows(correlation):
    rows = np.arange(400 * 60)
    values = lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=len(rows)))
    subgroups = Subgroups(rows // 60, np.ones(len(rows)), time=rows)
    estimates = subgroups.estimate_means(values, np.arange(400))
    assert 0.91 < np.mean([low < 0 < high for _, low, high in estimates]) < 0.99
