"""Tells whoever asks an SVM for probabilities how to get them."""

from typing import TYPE_CHECKING, Any, NoReturn

from core.base.errors import ParameterError


def _advice(name: str) -> str:
    return f"{name} gives no probabilities itself: fit CalibratedClassifierCV({name}()) instead."


class _Absent:
    def __get__(self, instance: Any, owner: type) -> NoReturn:
        raise AttributeError(_advice(owner.__name__))


class Uncalibrated:
    """A classifier whose scores are margins."""

    predict_proba = predict_log_proba = _Absent()

    if not TYPE_CHECKING:  # a type checker would take this for the constructor's signature

        def __new__(cls, *args: Any, **params: Any) -> Any:
            if "probability" in params:
                raise ParameterError(f"There is no probability parameter. {_advice(cls.__name__)}")
            return super().__new__(cls)
