"""The feature encoder of the built-in models. It is fitted to the training rows only."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import as_table, extract_columns, get_column_names, is_frame
from biasvar.data.values.operations import as_numbers, encode_values
from biasvar.models.markers import BuiltinComponent
from biasvar.models.preprocessing.category_encoding import (
    Categories,
    compute_category_means,
    compute_out_of_fold_means,
)
from biasvar.models.preprocessing.date_encoding import compute_cyclic_features, detect_periods
from biasvar.models.preprocessing.feature_blocks import Assembler, FeatureBlocks
from biasvar.models.preprocessing.numeric_encoding import NumericEncoder
from biasvar.models.preprocessing.text_encoding import TextEncoder
from biasvar.utils.arrays import Array, Floats, Ints, Table
from biasvar.utils.errors import InputError, format_list

# Target encoding uses the indicators of at most this many of the most frequent classes.
MAX_ENCODED_CLASSES = 10


@dataclass(frozen=True)
class FeatureLayout:
    """A table's column profiles and task, wrapped so that an encoder clones and prints cheaply."""

    columns: tuple[ColumnProfile, ...]
    is_classification: bool = False
    # The name of the loss, if it requires positive predictions.
    deviance: str = ""

    @classmethod
    def from_task(cls, columns: tuple[ColumnProfile, ...], task: str) -> Self:
        deviance = "" if task in ("regression", "classification") else task
        return cls(columns, task == "classification", deviance)

    @property
    def task(self) -> str:
        return self.deviance or ("classification" if self.is_classification else "regression")

    def __repr__(self) -> str:
        used_count = sum(column.is_used_by_builtin for column in self.columns)
        return f"<{used_count} of {len(self.columns)} columns>"

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class ColumnEncoder(BuiltinComponent, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encodes a table of numbers, dates, categories and text as a numeric matrix.

    Numeric features are imputed and standardized, and get missing-value indicators. Categorical
    features are one-hot encoded. Text is replaced by the target that its words predict.

    Parameters
    ----------
    layout : FeatureLayout
        The role of each column, and the task.
    for_linear : bool, default=False
        Whether the output is for a linear model. If so, a feature with over 40 categories is
        fully one-hot encoded, in a sparse matrix if most values are then 0, and only informative
        missing-value indicators are kept. If not, such a feature gets indicators of its 40 most
        frequent categories, and a target encoding.
    """

    def __init__(self, layout: FeatureLayout, for_linear: bool = False) -> None:
        self.layout = layout
        self.for_linear = for_linear

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_blocks(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Table:
        return self.assemble(self.fit_blocks(X, y))

    def transform(self, X: Any) -> Table:
        return self.assemble(self.transform_blocks(X))

    def fit_blocks(self, X: Any, y: Any) -> FeatureBlocks:
        """Fit the encoder, and return the blocks of `X` with out-of-fold target encodings."""
        raw, dates, categoricals, texts = self._split_by_role(X)
        # Most tables need no targets.
        get_targets = cache(lambda: _standardize_targets(y, self.layout.is_classification))
        numbers = self._fit_numeric(raw, dates)
        codes = self._fit_categories(categoricals)
        means = self._fit_target_encoding(codes, get_targets)
        self.text_encoders_ = [TextEncoder() for _ in texts]
        text_features = [
            encoder.fit_transform(values, get_targets())
            for encoder, values in zip(self.text_encoders_, texts, strict=True)
        ]
        blocks = self._build_blocks(raw, numbers, means, codes, text_features)
        if self.for_linear:
            self.assembler_ = self.fit_linear_assembler(blocks, y)
        else:
            self.assembler_ = Assembler.from_categories(self.categories_)
        return blocks

    def fit_linear_assembler(self, blocks: FeatureBlocks, y: Any) -> Assembler:
        """Return the assembler of a linear model's input, from the result of `fit_blocks`."""
        get_targets = partial(_standardize_targets, y, self.layout.is_classification)
        return Assembler.fit_linear(blocks, self.categories_, get_targets)

    def transform_blocks(self, X: Any) -> FeatureBlocks:
        raw, dates, categoricals, texts = self._split_by_role(X)
        numbers = self._append_date_features(raw, dates)
        codes = list(map(Categories.encode, self.categories_, categoricals, strict=True))
        means = [by_category[codes[index]] for index, by_category in self.category_means_.items()]
        text_features = list(map(TextEncoder.transform, self.text_encoders_, texts, strict=True))
        return self._build_blocks(raw, numbers, means, codes, text_features)

    def assemble(self, features: FeatureBlocks) -> Table:
        """Concatenate the blocks into the matrix that `transform` returns."""
        return self.assembler_.assemble(features)

    def _split_by_role(self, X: Any) -> tuple[Floats, list[Floats], list[Array], list[Array]]:
        """Return the numeric matrix, and the lists of date, categorical and text columns."""
        table = as_table(X)
        columns = self.layout.columns
        names = [column.name for column in columns]
        used_names = [column.name for column in columns if column.is_used_by_builtin]
        values_by_name = get_columns_by_name(table, names, used_names)

        def select_role(role: str) -> list[Any]:
            values = [c.parse_values(values_by_name[c.name]) for c in columns if c.role == role]
            return values if role in ("category", "text") else list(map(as_numbers, values))

        numbers = np.array(select_role("number"), dtype=float).reshape(-1, table.shape[0]).T
        return numbers, select_role("date"), select_role("category"), select_role("text")

    def _fit_numeric(self, raw: Floats, dates: list[Floats]) -> Floats:
        """Fit the numeric encoder, and return its input: the numeric, date and cyclic features."""
        self.periods_ = [detect_periods(days) for days in dates]
        numbers = self._append_date_features(raw, dates)
        self.numeric_encoder_ = NumericEncoder(numbers) if numbers.shape[1] else None
        return numbers

    def _fit_categories(self, categoricals: list[Array]) -> list[Ints]:
        fitted = [Categories.fit_encode(values) for values in categoricals]
        self.categories_ = [categories for categories, _ in fitted]
        return [codes for _, codes in fitted]

    def _fit_target_encoding(
        self, codes: list[Ints], get_targets: Callable[[], Floats]
    ) -> list[Floats]:
        """Fit the high-cardinality features' category means, and return them out of fold."""
        self.category_means_: dict[int, Floats] = {}
        out_of_fold_means = []
        for index, categories in enumerate(self.categories_):
            if not self.for_linear and categories.has_high_cardinality:
                arguments = codes[index], get_targets(), len(categories)
                self.category_means_[index] = compute_category_means(*arguments)
                out_of_fold_means.append(compute_out_of_fold_means(*arguments))
        return out_of_fold_means

    def _append_date_features(self, numbers: Floats, dates: list[Floats]) -> Floats:
        cyclic_features = [
            feature
            for days, periods in zip(dates, self.periods_, strict=True)
            for feature in compute_cyclic_features(days, periods)
        ]
        numbers = np.column_stack([numbers, *dates, *cyclic_features])
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def _build_blocks(
        self,
        raw: Floats,
        numbers: Floats,
        means: list[Floats],
        codes: list[Ints],
        text_features: list[tuple[Any, Floats]],
    ) -> FeatureBlocks:
        encoder = self.numeric_encoder_
        # Without an encoder, `numbers` has no columns.
        scaled, indicators = encoder.transform(numbers) if encoder else (numbers, np.isnan(numbers))
        return FeatureBlocks(
            raw=raw,
            scaled=scaled,
            missing_indicators=indicators,
            category_means=np.hstack([raw[:, :0], *means]),
            text_scores=np.hstack([raw[:, :0], *(scores for _, scores in text_features)]),
            category_codes=codes,
            tfidf=[tfidf for tfidf, _ in text_features],
        )


def get_columns_by_name(table: Table, expected: list[str], required: list[str]) -> dict[str, Array]:
    """Return the columns of `table` by name. An array's columns get the `expected` names.

    Raises `InputError` if names are duplicated, or if one of `required` is missing.
    """
    names = get_column_names(table)
    if len(set(names)) < len(names):
        raise InputError(f"Some columns share a name: {format_list(names)}. Rename them.")
    if not is_frame(table) and len(names) == len(expected):
        names = expected
    values_by_name = dict(zip(names, extract_columns(table), strict=True))
    if missing_names := [name for name in required if name not in values_by_name]:
        raise InputError(
            f"The table lacks columns that the model uses: {format_list(missing_names)}."
        )
    return values_by_name


def _standardize_targets(y: Any, is_classification: bool) -> Floats:
    """Return `y`, or its most frequent classes' indicators, centered and with total variance 1."""
    values: Array = np.asarray(y)
    targets = values[:, None]
    if is_classification:
        codes = encode_values(values)
        frequent_classes = np.argsort(-np.bincount(codes), kind="stable")[:MAX_ENCODED_CLASSES]
        targets = codes[:, None] == frequent_classes[: 1 if len(frequent_classes) == 2 else None]
    targets = targets - targets.mean(axis=0)
    return np.asarray(targets / (np.sqrt(targets.var(axis=0).sum()) or 1))
