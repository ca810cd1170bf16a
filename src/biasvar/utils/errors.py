"""The library's exception and warning, and the notes that it attaches to results."""

from collections.abc import Iterable

from biasvar.utils.record import Record


class InputError(ValueError):
    """Raised when the data, the models or the options cannot give a valid result.

    The message states the cause and how to correct it.

    Parameters
    ----------
    *args : object
        The message, as for `ValueError`.

    Attributes
    ----------
    args : tuple
        The arguments of the constructor.

    Examples
    --------
    >>> import biasvar as bv
    >>> try:
    ...     bv.cross_validate("linear", [[1], [2], [3]], [1, 2])
    ... except bv.InputError as error:
    ...     print(error)
    X has 3 rows but y has 2. Give one value for each row.
    """


class ExtrapolationWarning(UserWarning):
    """Issued when a fitted model predicts rows that are unlike its training data.

    Such rows have a value outside the training range, an unseen category, or a missing value in a
    feature that had none. The message names the features and counts the rows.

    Parameters
    ----------
    *args : object
        The message, as for `UserWarning`.

    Attributes
    ----------
    args : tuple
        The arguments of the constructor.

    Examples
    --------
    >>> import warnings
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(50)
    >>> model = bv.select(bv.polynomials([1, 3]), X, y).model
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     predictions = model.predict([[0.0], [1.5]])
    >>> caught[0].category is bv.ExtrapolationWarning
    True
    >>> print(caught[0].message)
    Values outside the training range: x (1 of 2 rows).
    """


class Note(Record):
    """An assumption, exclusion or caution in a result. `code` is stable, for use in programs."""

    code: str
    message: str


def format_list(items: Iterable[object], max_items: int = 8) -> str:
    """Join up to `max_items` items for a message, and append the count of the rest."""
    texts = [str(item) for item in items]
    suffix = f" and {len(texts) - max_items} more" if len(texts) > max_items else ""
    return ("; " if any(", " in word for word in texts) else ", ").join(texts[:max_items]) + suffix
