"""The notation of numbers in sentences and tables."""

import pytest

from biasvar.results.formatting import TextTable, format_percent, unify_notation, unify_separators


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["461,505,174", "-22,615 to 1.36e+09"], ["4.62e+08", "-2.26e+04 to 1.36e+09"]),
        (["0.2500 (6.80e-05 to 0.410)"], ["0.2500 (0.0000680 to 0.410)"]),
        (["0.2500", "3.1e-20", "0", "12.5%"], ["2.500e-01", "3.1e-20", "0", "12.5%"]),
        (["1.23456789", "2e+15"], ["1.23456789e+00", "2e+15"]),
        (["1,200", "0.5", "–"], ["1,200", "0.5", "–"]),
    ],
)
def test_numbers_share_one_notation(texts, expected):
    assert unify_notation(*texts) == expected


def test_a_column_shares_its_notation_only_with_its_intervals():
    rows = [["C=1e+09", "461,505,174", "1.97e+08 to 1.36e+09", "179"], ["C=2", "5,000", "", "80"]]
    assert TextTable("", ["model", "MSE", "95% CI", "rows"], rows).rows == [
        ["C=1e+09", "4.62e+08", "1.97e+08 to 1.36e+09", "179"],
        ["C=2", "5.00e+03", "", "80"],
    ]


def test_a_fraction_that_rounds_to_one_has_no_decimals():
    assert [format_percent(value) for value in (1 - 1e-16, 0.9995)] == ["100%", "99.95%"]


def test_thousands_separators_are_used_for_all_labels_or_none():
    assert unify_separators("< 0.12345", "9300 to 10,500") == ["< 0.12345", "9,300 to 10,500"]
    assert unify_separators("< 1935", "1935 to 1952") == ["< 1935", "1935 to 1952"]
