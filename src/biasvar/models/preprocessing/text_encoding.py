"""TF-IDF features and target encoding for a free-text feature."""

import re
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
lazy from sklearn.feature_extraction.text import TfidfVectorizer
lazy from sklearn.linear_model import Ridge

from biasvar.data.values.operations import is_missing
from biasvar.models.preprocessing.category_encoding import CROSS_FIT_FOLD_COUNT
from biasvar.utils.arrays import Array, Floats

MAX_TEXT_LENGTH = 20_000
MAX_VOCABULARY_SIZE = 30_000
# Chinese and Japanese have no spaces, so each of their characters is a token.
_TOKEN_PATTERN = r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|\d+|[!?#@$%]"
MAX_SAMPLED_TEXTS = 5000
RIDGE_ALPHA = 1.5
# A score is kept only if its covariance with the target exceeds this many standard errors.
MIN_Z_SCORE = 2.5


class TextEncoder:
    """TF-IDF of the tokens that occur in at least two texts, and ridge predictions from it."""

    def fit_transform(self, values: Array, targets: Floats) -> tuple[Any, Floats]:
        """Fit to the centered `targets`. Return as `transform` does, with out-of-fold scores."""
        texts = _to_texts(values)
        self.vectorizer = TfidfVectorizer(
            token_pattern=_TOKEN_PATTERN,
            min_df=2,
            max_features=MAX_VOCABULARY_SIZE,
            sublinear_tf=True,
        )
        try:
            tfidf = self.vectorizer.fit_transform(texts)
        except ValueError:  # no token occurs in two texts
            self.vectorizer, self.coef = None, np.zeros((0, 0))
            return self.transform(values)
        self.tfidf_mean = np.asarray(tfidf.mean(axis=0)).ravel()
        scores, fold_coefs = self._cross_fit(tfidf, targets)
        products = scores * targets
        is_informative = products.sum(axis=0) > MIN_Z_SCORE * np.linalg.norm(products, axis=0)
        self.coef = np.mean(fold_coefs, axis=0)[:, is_informative]
        return tfidf, scores[:, is_informative]

    def transform(self, values: Array) -> tuple[Any, Floats]:
        """Return the sparse TF-IDF matrix, and a score for each target that the text predicts."""
        if self.vectorizer is None:
            return sparse.csr_matrix((len(values), 0)), np.zeros((len(values), 0))
        tfidf = self.vectorizer.transform(_to_texts(values))
        return tfidf, tfidf @ self.coef - self.tfidf_mean @ self.coef

    def _cross_fit(self, tfidf: Any, targets: Floats) -> tuple[Floats, list[Floats]]:
        """Return the out-of-fold scores, and each fold's ridge coefficients."""
        fold_ids = np.arange(len(targets)) % CROSS_FIT_FOLD_COUNT
        scores = np.zeros_like(targets)
        fold_coefs = []
        for fold_id in np.unique(fold_ids):
            is_test = fold_ids == fold_id
            coef = _fit_ridge(tfidf[~is_test], targets[~is_test])
            scores[is_test] = tfidf[is_test] @ coef - self.tfidf_mean @ coef
            fold_coefs.append(coef)
        return scores, fold_coefs


def compute_vocabulary_coverage(values: Array) -> float:
    """Return the fraction of the non-empty texts that share a token with another text."""
    texts = list(filter(None, _to_texts(values[:: len(values) // MAX_SAMPLED_TEXTS + 1])))
    token_sets = [set(re.findall(_TOKEN_PATTERN, text.lower())) for text in texts]
    counts = Counter(chain.from_iterable(token_sets))
    covered_count = sum(any(counts[token] > 1 for token in tokens) for tokens in token_sets)
    return covered_count / (len(token_sets) or 1)


def _to_texts(values: Array) -> list[str]:
    pairs = zip(values, is_missing(values), strict=True)
    return ["" if missing else str(value)[:MAX_TEXT_LENGTH] for value, missing in pairs]


def _fit_ridge(tfidf: Any, targets: Floats) -> Floats:
    ridge = Ridge(RIDGE_ALPHA, solver="lsqr", tol=1e-3).fit(tfidf, targets)
    return np.asarray(ridge.coef_.reshape(targets.shape[1], -1).T)
