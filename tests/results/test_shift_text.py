"""The text of a shift diagnosis."""

from dataclasses import replace

import pytest
from shift_records import make_feature, make_remedy, make_shift

from biasvar.results.advice_record import Advice
from biasvar.results.text import build_text
from biasvar.utils.errors import Note

NO_OVERLAP = Note("no_overlap", "Almost no new row is like the old ones.")
BROKEN = {"broken": 200.0, "features": (make_feature("weight", "unit"), make_feature())}


def get_summary(result):
    return " ".join(build_text(result).summary_paragraphs)


@pytest.mark.parametrize(
    ("result", "expected_phrases"),
    [
        (make_shift(), ["rose because", "(concept shift)", "83% of the increase"]),
        (make_shift("covariate_shift", 80, 0, -20), ["(covariate shift)", "offset some"]),
        (make_shift("extrapolation", 0, 0, 90), ["(extrapolation)", "25%", "all of the"]),
        (make_shift("data_quality", **BROKEN), ["(data quality)", "they record weight.", "67%"]),
        (make_shift("covariate_shift", 80, None, 0), ["is expected to rise because"]),
        (make_shift(covariate=220), ["50% of the increase, and covariate shift 44%."]),
        (make_shift("extrapolation", 9, None, 9), ["Without the new targets, the size"]),
        (make_shift(half_width=400), ["(concept shift)", "size is uncertain"]),
        (make_shift(half_width=400, notes=(NO_OVERLAP,)), ["cannot be separated"]),
        (make_shift("unclear"), ["rose, but the data cannot tell why", "More new rows"]),
        (make_shift("unclear", notes=(NO_OVERLAP,)), ["Too few of the new rows"]),
        (make_shift("unclear", half_width=400), ["may be higher"]),
        (make_shift("none", 1, 1, 1), ["did not rise significantly. No shift"]),
        (make_shift("none", 1, 1, 1, half_width=1), ["under 5%"]),
        (make_shift("none", half_width=400), ["within sampling error", "a few rows"]),
        (make_shift("none", -30, -25, 0), ["The error fell"]),
        (make_shift("none", -60, 60, 0), ["from concept shift is offset"]),
        (make_shift("none", 1, None, 1), ["no sign of a higher error"]),
    ],
)
def test_the_first_paragraph_gives_the_answer(result, expected_phrases):
    answer = build_text(result).summary_paragraphs[0]
    assert [phrase for phrase in expected_phrases if phrase not in answer] == []


@pytest.mark.parametrize(
    ("concept", "expected"),
    [(300, "4.0 times as high"), (40, "40% higher"), (0, "about the same"), (-36, "36% lower")],
)
def test_the_errors_are_compared(concept, expected):
    summary = get_summary(make_shift("unclear", 0, concept, 0))
    assert "100.0 (RMSE 10.00) on the old rows" in summary
    assert expected in summary


def test_without_targets_the_error_is_an_estimate_and_concept_shift_is_unknown():
    result = make_shift("covariate_shift", 80, None, 0)
    assert "an estimated 180.0" in get_summary(result)
    assert "Concept shift cannot be seen" in get_summary(result)
    assert ["concept shift", "needs the new targets", "unknown", ""] in (
        build_text(result).tables[0].rows
    )
    assert "estimate" not in str(make_shift())


def test_means_are_compared_only_if_they_differ():
    assert "too high by 12.0 on average" in get_summary(make_shift(means=(50.0, 62.0)))
    assert "on average" not in get_summary(make_shift(means=(50.0, 51.0)))


def test_classification_shows_accuracy_and_rates():
    result = make_shift(means=(0.4, 0.2), loss="brier", target="churn")
    rows = tuple(row.with_values(accuracy=0.75) for row in result.rows)
    run = result.run.from_mapping({**result.run, "positive": "yes"})
    summary = get_summary(replace(result, rows=rows, run=run))
    assert "(accuracy 75.0%)" in summary
    assert "too low: churn is yes in 40.0% of the new rows, and the model expects 20.0%" in summary


@pytest.mark.parametrize(
    ("result", "container"),
    [
        (make_shift("data_quality", 20, 250, 30, 200), "concept shift"),
        (make_shift("data_quality", 250, None, 30, 200), "covariate shift"),
    ],
)
def test_broken_inputs_are_subtracted_so_that_the_table_adds_up(result, container):
    table = build_text(result).tables[0]
    cells = {name: (value, interval) for name, _, value, interval in table.rows}
    assert cells[container] == ("+50.0", "35.0 to 65.0")
    assert table.rows[table.highlighted_index][0] == "broken inputs"
    *terms, total = (float(value) for value, _ in cells.values() if value != "unknown")
    assert sum(terms) == total


def test_rounding_error_is_shown_as_zero():
    rows = build_text(make_shift(extrapolation=-3e-18, half_width=1e-18)).tables[0].rows
    assert [row[2:] for row in rows[2:4]] == [["+250.0", ""], ["0", ""]]


def test_the_old_error_keeps_its_digits_beside_a_far_larger_one():
    rows = build_text(make_shift(concept=1e8)).tables[0].rows
    assert [row[2] for row in rows[:3]] == ["100.0", "+20.0", "+100,000,000"]


def test_sections_are_in_order_and_empty_ones_are_omitted():
    advice = (make_remedy(), Advice.from_message("restore_source", "Restore it."))
    notes = (Note("harmless_shift", "Also moved: age."), NO_OVERLAP)
    text = str(make_shift(advice=advice, unhelpful=(make_remedy("Reweight"),), notes=notes))
    phrases = ["Almost no", "The error rose", "speed changed", "2. Restore", ".model"]
    positions = [text.index(phrase) for phrase in [*phrases, "- Reweight", "Also moved"]]
    assert positions == sorted(positions)
    text = str(make_shift("none", 0, 0, 0, features=(), advice=()))
    assert [word for word in ("What", ".model", "Notes", "broken") if word in text] == []


def test_two_swapped_features_have_one_message():
    features = tuple(
        type(f).from_mapping({**f, "message": "Swap."}) for f in map(make_feature, "ab")
    )
    assert build_text(make_shift(features=features)).changes == ["Swap."]
