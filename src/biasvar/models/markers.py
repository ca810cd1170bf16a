"""Marker base classes that tell the engines which estimators are this library's own."""


class InternalEstimator:
    """An estimator or transformer of this library whose methods call no user code.

    An exception in a user's model marks that candidate as failed. An exception in one of these is
    a bug in this library, so it propagates (see `wrap_model_errors`).
    """


class BuiltinComponent(InternalEstimator):
    """A component that occurs only in built-in models, and never around a user's estimator.

    It identifies a model that was derived from a built-in one, such as a remedy, so that the model
    also gets normalized sample weights (see `is_user_estimator`).
    """
