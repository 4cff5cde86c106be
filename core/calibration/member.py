"""One fitted classifier, with the curves that turn its scores into probabilities."""

from typing import Any, NamedTuple, Self

import numpy as np

from core.base.errors import InputError
from core.base.fitter import against
from core.base.wording import listed
from core.isotonic.regression import IsotonicRegression
from core.numerics.arrays import Array, Floats, Indices
from core.numerics.calibration import inverse_temperature, platt_curve, sigmoid_shares, softmax


class Sigmoid(NamedTuple):
    """The probability `1 / (1 + exp(a_ * score + b_))`."""

    a_: float
    b_: float

    def predict(self, scores: Any) -> Floats:
        """The probability at each score."""
        return sigmoid_shares(np.array(scores, float).reshape(-1, 1), np.array([self]))[:, 1]


class Temperature(NamedTuple):
    """The factor on all classes' scores, ahead of a softmax."""

    beta_: float


class Member(NamedTuple):
    """`classes` are all the labels, of which the estimator may have seen only some."""

    estimator: Any
    calibrators: list[Any]
    classes: Array
    method: str
    columns: Indices | None
    """With a precomputed kernel, the rows that the estimator was fitted on."""

    def calibrated(self, scores: Floats, codes: Indices, weights: Floats) -> Self:
        """With curves, from what `scores_of` gave for rows that the scorer was not fitted on."""
        if strangers := [
            c for c in self.estimator.classes_.tolist() if c not in self.classes.tolist()
        ]:
            raise InputError(
                f"The estimator knows the class {listed(strangers)}, which y lacks. "
                "Calibrate it on rows of every class."
            )
        places = self._places()
        if self.method == "temperature":
            known = np.isin(codes, places)
            own = np.searchsorted(places, codes[known])
            factor = inverse_temperature(self._logits(scores[known]), own, weights[known])
            return self._replace(calibrators=[Temperature(factor)])
        pairs = zip(scores.T, places[-scores.shape[1] :], strict=True)
        targets = [(column, (codes == place).astype(float), weights) for column, place in pairs]
        if self.method == "sigmoid":
            return self._replace(calibrators=[Sigmoid(*platt_curve(*each)) for each in targets])
        curves = [IsotonicRegression(out_of_bounds="clip").fit(*each) for each in targets]
        return self._replace(calibrators=curves)

    @classmethod
    def restored(cls, state: tuple[Any, ...]) -> Self:
        """The member that `state` was taken from."""
        member = cls(*state)
        kind = {"sigmoid": Sigmoid, "temperature": Temperature}.get(member.method)
        return (
            member._replace(calibrators=[kind(*c) for c in member.calibrators]) if kind else member
        )

    def is_sound(self) -> bool:
        """Whether it has a calibrator for each of its estimator's scores, and knows its classes."""
        own = self.estimator.classes_.tolist()
        scores = 1 if len(own) == 2 or self.method == "temperature" else len(own)
        return len(self.calibrators) == scores and set(own) <= set(self.classes.tolist())

    def state(self) -> tuple[Any, ...]:
        """Its parts, in types that any release can load."""
        plain = [tuple(c) if isinstance(c, tuple) else c for c in self.calibrators]
        return tuple(self._replace(calibrators=plain))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        scores = scores_of(self.estimator, against(X, self.columns))
        with np.errstate(over="ignore"):
            own = self._shares(scores)
        if own.shape[1] == len(self.classes):
            return own
        whole = np.zeros((len(own), len(self.classes)))
        whole[:, self._places()] = own
        return whole

    def _shares(self, scores: Floats) -> Floats:
        if self.method == "temperature":
            return softmax(self.calibrators[0].beta_ * self._logits(scores))
        if self.method == "sigmoid":
            return sigmoid_shares(scores, np.array(self.calibrators))
        each = np.column_stack(
            [c.predict(s) for c, s in zip(self.calibrators, scores.T, strict=True)]
        )
        if each.shape[1] == 1:
            return np.column_stack((1 - each, each))
        each[~each.any(axis=1)] = 1
        shares: Floats = each / each.sum(axis=1, keepdims=True)
        return shares

    def _places(self) -> Indices:
        return np.searchsorted(self.classes, np.asarray(self.estimator.classes_))

    def _logits(self, scores: Floats) -> Floats:
        if hasattr(self.estimator, "decision_function"):
            return np.column_stack((-scores, scores)) if scores.shape[1] == 1 else scores
        return np.log(
            (np.column_stack((1 - scores, scores)) if scores.shape[1] == 1 else scores) + 1e-12
        )


def scores_of(estimator: Any, X: Any) -> Floats:
    """A column for each class, or for the second of two: margins, or else probabilities."""
    method = getattr(estimator, "decision_function", None) or estimator.predict_proba
    scores = np.asarray(method(X), np.float64)
    scores, classes = scores.reshape(len(scores), -1), len(estimator.classes_)
    if scores.shape[1] != classes and (classes, scores.shape[1]) != (2, 1):
        raise InputError(
            f"The estimator gave {scores.shape[1]} scores a row, for {classes} classes."
        )
    return scores[:, -1:] if classes == 2 else scores
