"""The training sizes of a learning curve and of its forecast."""

from collections.abc import Iterable

from biasvar.utils import limits
from biasvar.utils.checks import check_integer, check_non_negative
from biasvar.utils.errors import InputError

# A forecast is for these multiples of the current number of rows.
FORECAST_FACTORS = (2, 4)


def validate_sizes(sizes: Iterable[float], fold_size: int | None = None) -> list[int]:
    """Return the distinct sizes in rows, ascending.

    If `fold_size` is given and no size exceeds 1, the sizes are fractions of it.
    """
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise InputError(f"sizes must be a list, such as [50, 100, 200], not {sizes!r}.")
    numbers = [check_non_negative(size, "A size") for size in limits.SIZES.to_list(sizes)]
    if not numbers:
        raise InputError("sizes is empty. Give at least one size.")
    if fold_size is not None and max(numbers) <= 1:
        numbers = [round(fraction * fold_size) for fraction in numbers]
    return sorted({check_integer(int(n) if n == int(n) else n, "A size", 2) for n in numbers})
