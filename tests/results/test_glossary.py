import pytest

from biasvar.results.text.glossary import find_glossary_entries


@pytest.mark.parametrize(
    ("text", "expected_terms"),
    [
        ("a gain of 6% (-8% to 19%)", ["Range in parentheses"]),
        ("There is lack of\n  fit", ["Lack of fit"]),
        ("6% bias²", ["Bias²", "Variance", "Noise"]),
        ("a fitted variance function of the training rows", []),
    ],
)
def test_glossary_has_only_the_terms_in_the_text(text, expected_terms):
    assert [entry.term for entry in find_glossary_entries(text)] == expected_terms
