"""The library's errors and warnings."""


class CoreError(Exception):
    """The root of the library's errors."""


class ParameterError(CoreError, ValueError, TypeError):
    """A parameter has a value that it cannot take."""


class UnsupportedError(ParameterError, NotImplementedError):
    """The chosen solver cannot do what is asked of it."""


class InputError(CoreError, ValueError, TypeError):
    """The data cannot be used as it is."""


class NoWeightsError(InputError):
    """There are weights, and a part of a composite cannot take them."""


class TooLargeError(CoreError, MemoryError):
    """A fit needs more memory than there is."""


class NotFittedError(CoreError, ValueError, AttributeError):
    """The estimator was used before `fit`."""


class FormatError(CoreError):
    """A saved model is damaged, or comes from a newer release."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it reached its tolerance."""


class FitFailedWarning(UserWarning):
    """Some of the fits of a search or a validation failed, and were passed over."""


class DataConversionWarning(UserWarning):
    """The data was reshaped to fit."""
