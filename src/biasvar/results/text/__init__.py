"""The sentences and tables that describe a result, for the terminal, notebooks and reports.

Each kind of result has a subclass of `ResultText`, which `build_text` selects.
"""

from biasvar.results.base import AnyResult
from biasvar.results.text.base import ResultText
lazy from biasvar.results.text.decomposition_text import DecompositionText
lazy from biasvar.results.text.diagnosis_text import DiagnosisText
lazy from biasvar.results.text.lab_text import LabText
lazy from biasvar.results.text.learning_curve_text import LearningCurveText
lazy from biasvar.results.text.prediction_text import PredictionText
lazy from biasvar.results.text.shift_text import ShiftText
lazy from biasvar.results.text.validation_text import SelectionText, ValidationText

__all__ = ["build_text"]


def build_text(record: AnyResult) -> ResultText:
    """Return the text of `record`."""
    return _get_text_type(record.kind)(record)


def _get_text_type(kind: str) -> type[ResultText]:
    # A dict would import every module, and slow down the start of the labs.
    match kind:
        case "CrossValidation":
            return ValidationText
        case "Selection":
            return SelectionText
        case "Decomposition":
            return DecompositionText
        case "Diagnosis":
            return DiagnosisText
        case "PredictionDiagnosis":
            return PredictionText
        case "LearningCurve":
            return LearningCurveText
        case "ShiftDiagnosis":
            return ShiftText
        case "Lab":
            return LabText
    raise ValueError(f"There is no text for results of kind {kind!r}.")
