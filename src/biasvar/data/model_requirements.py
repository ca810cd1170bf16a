"""The properties of the models that affect how a table is prepared."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelRequirements:
    """The requirements of one or more models. `|` combines them."""

    # Built-in models support both tasks, and exclude unusable columns themselves.
    all_builtin: bool = False
    # A curve cannot take missing values, and is used to predict between the levels of x.
    is_curve: bool = False
    # Whether a model may select columns by name or position, including IDs and free text.
    selects_columns: bool = False
    may_treat_numbers_as_codes: bool = False
    # Whether `X` is a precomputed kernel or distance matrix, with a column for each row.
    is_pairwise: bool = False

    def __or__(self, other: ModelRequirements) -> ModelRequirements:
        union = {name: value or getattr(other, name) for name, value in vars(self).items()}
        return ModelRequirements(**union | {"all_builtin": self.all_builtin and other.all_builtin})
