"""The result of a lab. It has its own module so that the labs do not import the other results."""

from biasvar.api.base_result import Result
from biasvar.results.lab_record import LabRecord, LabRow


class Lab(LabRecord, Result[LabRow]):
    """The `tables` and `conclusions` of a classroom exercise, as returned by a lab's `report`."""
