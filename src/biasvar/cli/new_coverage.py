"""The lines on the coverage of the prediction intervals of `--new`."""

import math

import numpy as np
import pandas as pd

from biasvar.cli.flags import TableFlags
from biasvar.cli.new_file import NewFile
from biasvar.data.values.operations import as_numbers
from biasvar.evaluation.row_predictions import format_level
from biasvar.io import find_column
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import InputError


def describe_coverage(predictions: pd.DataFrame, new_file: NewFile, flags: TableFlags) -> list[str]:
    """Return the coverage in cross-validation, and that of the new rows that have a target."""
    attrs = predictions.attrs
    if "level" not in attrs:
        return []
    subject = f"The {format_level(attrs['level'])} prediction intervals"
    if attrs["level"] > attrs["max_level"]:
        max_level = math.floor(1000 * attrs["max_level"]) / 1000
        return [
            f"{subject} are unbounded, as there are too few independent training rows. "
            f"Use --level {max_level:g} or lower."
        ]
    lines = [f"{subject} have too few training rows to cross-validate their coverage."]
    if attrs["coverage"] is not None:
        lines = [
            f"{subject} covered {attrs['coverage']:.1%} ({attrs['coverage_low']:.1%} to "
            f"{attrs['coverage_high']:.1%}) of {attrs['coverage_rows']:,} rows in cross-validation."
        ]
    y = _read_targets(new_file, flags)
    if y is not None and (row_count := np.isfinite(y).sum()):
        is_covered = (predictions["predicted_low"] <= y) & (y <= predictions["predicted_high"])
        fraction = is_covered.sum() / row_count
        lines.append(
            f"They cover {fraction:.1%} of the {row_count:,} new target{'s' * int(row_count > 1)}."
        )
    return lines


def _read_targets(new_file: NewFile, flags: TableFlags) -> Floats | None:
    try:
        names = list(new_file.training_frame.columns)
        target = new_file.read_column(find_column(names, flags.target))
    except InputError:  # the lines on the new rows' error report it
        return None
    return None if target is None else as_numbers(target.to_numpy())
