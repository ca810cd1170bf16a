"""`load`: a result from its JSON file."""

import json
import os
from pathlib import Path
from typing import get_args

from biasvar.api.lab_result import Lab
from biasvar.api.prediction_result import PredictionDiagnosis
from biasvar.api.result_types import (
    CrossValidation,
    Decomposition,
    Diagnosis,
    LearningCurve,
    Selection,
)
from biasvar.api.shift_result import ShiftDiagnosis
from biasvar.results.base import FORMAT_VERSION
from biasvar.utils import limits
from biasvar.utils.errors import InputError
from biasvar.utils.record import from_json_value

type LoadedResult = (
    CrossValidation
    | Selection
    | Decomposition
    | LearningCurve
    | Diagnosis
    | PredictionDiagnosis
    | ShiftDiagnosis
    | Lab
)
RESULT_TYPES = {cls.kind: cls for cls in get_args(LoadedResult.__value__)}


def load(path: str | os.PathLike[str]) -> LoadedResult:
    """Load a result that was saved as JSON.

    A loaded result prints, plots and saves as the original does, but has no fitted model and no
    predictions for individual rows.

    Parameters
    ----------
    path : str or path-like
        A file that was written by `result.save("name.json")`, or on the command line by `--json` or
        `--out name.json`.

    Returns
    -------
    result : Result
        The result, of the class that was saved, such as `Diagnosis` or `Selection`.

    Raises
    ------
    InputError
        If the file cannot be read, is not a complete result, or was saved in a newer format.

    Examples
    --------
    >>> import biasvar as bv
    >>> result = bv.simulate(bv.polynomials([1, 3]), "cubic", n_rounds=20)
    >>> result.save("result.json")
    >>> bv.load("result.json") == result
    True
    """
    path = Path(path).expanduser()
    try:
        limits.FILE_BYTES.check(path.stat().st_size)
        contents = json.loads(path.read_bytes())
        if contents["format"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer biasvar. Upgrade to open it.")
        result: LoadedResult = from_json_value(RESULT_TYPES[contents["kind"]], contents)
        str(result)  # reads the nested values, so that a damaged file fails now
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except InputError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole biasvar result. Only results saved as .json can be opened."
        ) from error
    return result
