"""Size limits on input, which are checked before memory is allocated for it."""

from collections.abc import Iterable, Sized
from dataclasses import dataclass
from itertools import islice

from biasvar.utils.errors import InputError


@dataclass(frozen=True)
class Limit:
    maximum: int
    quantity: str
    remedy: str

    def check(self, amount: int) -> None:
        if amount > self.maximum:
            raise InputError(
                f"Too many {self.quantity}: {amount:,}, and the limit is {self.maximum:,}. "
                f"{self.remedy}"
            )

    def to_list[T](self, items: Iterable[T]) -> list[T]:
        """Return `items` as a list, consuming at most `maximum + 1` of them."""
        head = list(islice(items, self.maximum + 1))
        try:
            self.check(len(items) if isinstance(items, Sized) else len(head))
        except OverflowError:  # a range too long to count
            self.check(len(head))
        return head


FILE_BYTES = Limit(4 * 10**9, "bytes in the file", "Save a sample of the rows, or fewer columns.")
TABLE_VALUES = Limit(
    10**9, "cells (rows times columns)", "Use a sample of the rows, or fewer columns."
)
DEGREE = Limit(100, "degrees in a polynomial", "Use a lower degree, or another kind of model.")
SPLINE_DOF = Limit(500, "degrees of freedom in a spline", "Use fewer, or another kind of model.")
TERMS = Limit(5_000, "polynomial terms", "Use a lower degree or fewer columns.")
ROUNDS = Limit(10**7, "rounds", "A few thousand rounds suffice for most estimates.")
CANDIDATES = Limit(2_000, "candidate models", "Use a coarser grid, then refine it near the best.")
CLASSES = Limit(1_000, "classes", "Merge rare classes, or check that this is the right target.")
PREDICTIONS = Limit(
    2 * 10**7,
    "predictions in a round (candidates times test points times classes)",
    "Use fewer test points or candidates.",
)
FOLDS = Limit(5_000, "folds", 'Use 5 or 10, or "loo" to leave out each row in turn.')
SIZES = Limit(200, "training sizes", "A dozen show the shape of a curve.")
LAB_ROWS = Limit(100_000, "samples in a lab's round", "For more, use simulate or cross_validate.")
