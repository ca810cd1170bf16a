"""Definitions of the terms that a report uses, so that it can be read without the manual."""

import re
from typing import NamedTuple


class GlossaryEntry(NamedTuple):
    term: str
    # A case-insensitive regular expression that matches a use of the term.
    pattern: str
    definition: str


GLOSSARY = (
    GlossaryEntry(
        "Range in parentheses",
        r"\([^()]*[\d%] to [-+]?\d",
        "The 95% confidence interval (CI) of the number before it, unless stated otherwise. A gain "
        "or a difference whose interval includes 0 may be due to chance.",
    ),
    GlossaryEntry(
        "Squared error",
        r"\bRMSE\b",
        "The mean of (actual - predicted)², or MSE. RMSE is its square root, in the target's unit.",
    ),
    GlossaryEntry(
        "Brier score",
        r"\bBrier\b",
        "The mean squared error of the predicted probabilities. Lower is better, and 0 is perfect.",
    ),
    GlossaryEntry(
        "roc_auc",
        r"\broc_auc\b",
        "The probability that a positive case is ranked above a negative one. Chance gives 0.5.",
    ),
    GlossaryEntry(
        "average_precision",
        r"\baverage_precision\b",
        "The fraction of flagged cases that are positive, averaged over thresholds. Chance gives "
        "the fraction of all cases that are positive.",
    ),
    GlossaryEntry(
        "Current decisions",
        r"\bthe current ones\b",
        "The classes that the model predicts before any remedy: usually the most probable class, "
        "whatever the costs.",
    ),
    GlossaryEntry(
        "R², D²",
        r"\b[RD]²",
        "The fraction of a constant prediction's error that the model removes. Below 0, the model "
        "is worse than the constant.",
    ),
    GlossaryEntry(
        "Out-of-fold",
        r"\bfolds?\b",
        "Cross-validation divides the rows into folds, and predicts each fold with a model fitted "
        "to other rows. The error of those predictions estimates the error on new rows.",
    ),
    GlossaryEntry(
        "Training error",
        r"\btraining(?! (set|row))",
        "The error on the rows that the model was fitted to. It is usually lower than on new rows.",
    ),
    GlossaryEntry(
        "Bias²",
        r"\bbias²",
        "The error of the average fit, over many training sets, beyond the noise. A high bias² is "
        "underfitting. An estimate of 0 means that none was detected, not that there is none.",
    ),
    GlossaryEntry(
        "Variance",
        r"\bbias²",  # elsewhere, "variance" has its general meaning
        "The error that arises because the fit changes with the training rows. A high variance is "
        "overfitting. More rows or a simpler model usually reduce it.",
    ),
    GlossaryEntry(
        "Noise",
        r"\bbias²",
        "The irreducible error, which no model of these features can remove. If it is estimated "
        "from the data, it may include signal that no model found, and varies with the models.",
    ),
    GlossaryEntry(
        "Round",
        r"\brounds\b|\d training sets\b",
        "One repetition of the simulation: a new training set, and a fit to it.",
    ),
    GlossaryEntry(
        "Central fit",
        r"\btheir centre\b",
        "The average of the fits of all rounds. The truth is the function that generated the data.",
    ),
    GlossaryEntry(
        "Excess over lowest",
        r"\bexcess over\b",
        "The 95% confidence interval of a candidate's error minus the lowest error, on the same "
        "rows. If it includes 0, the candidate is not significantly worse.",
    ),
    GlossaryEntry(
        "Tied",
        r"\btied\b",
        "Within one standard error of the lowest error, and not significantly worse on the same "
        "rows.",
    ),
    GlossaryEntry(
        "Blend",
        r"\bblend\b",
        "A built-in ensemble that combines several kinds of model. As a remedy it is called the "
        "ceiling: an estimate of the most that a better model gains from these rows and features.",
    ),
    GlossaryEntry(
        "Correction",
        r"\bcorrections cross-fitted\b",
        "A second model that adjusts your predictions. It is cross-fitted: each row is corrected "
        "by a fit to other rows.",
    ),
    GlossaryEntry(
        "Recalibration",
        r"\brecalibrat",
        "A correction that uses only the prediction, so that predictions match the actual values "
        "on average.",
    ),
    GlossaryEntry(
        "Replicates, level",
        r"\breplicates\b",
        "Replicates are rows with the same feature values. Those values are a level, and its level "
        "mean is the mean target of its replicates.",
    ),
    GlossaryEntry(
        "Lack of fit",
        r"\black.of.fit\b",
        "A test of whether the curve is further from the level means than the scatter of the "
        "replicates explains. A small p-value says that it is.",
    ),
    GlossaryEntry(
        "Covariate shift",
        r"\bcovariate shift\b",
        "A change in the distribution of the features, within the region that the old rows cover.",
    ),
    GlossaryEntry(
        "Concept shift",
        r"\bconcept shift\b",
        "A change in the target among rows with the same features.",
    ),
    GlossaryEntry(
        "Extrapolation",
        r"\bextrapolation\b",
        "A prediction for a row that is unlike any training row.",
    ),
)


def find_glossary_entries(text: str) -> list[GlossaryEntry]:
    """Return the entries whose terms `text` uses, wherever its lines are wrapped."""
    unwrapped = " ".join(text.split())
    return [entry for entry in GLOSSARY if re.search(entry.pattern, unwrapped, re.IGNORECASE)]
