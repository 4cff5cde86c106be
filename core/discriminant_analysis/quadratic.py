"""Quadratic discriminant analysis."""

from typing import Any, Literal

import numpy as np

from core.base.declaration import Fraction, derived, estimator, fitted
from core.base.forms import Each, OneOf
from core.base.memory import require_columns_fit
from core.base.wording import shown
from core.discriminant_analysis.base import Classes, Discriminant, TooFewRows
from core.numerics.arrays import Array, Floats
from core.numerics.posteriors import JOINT
from core.numerics.quadratic import Ellipsoid, QuadraticScores
from core.numerics.spreads import compressed, covariance_root, whiten
from core.numerics.stepwise import Covariance


@estimator
class QuadraticDiscriminantAnalysis(Discriminant):
    """Gaussian classes, each with a covariance of its own."""

    solver: Literal["svd", "eigen"] = "svd"
    """With "svd" no covariance matrix is held, which suits many columns."""
    reg_param: Fraction = 0.0
    """The share by which each covariance is pulled towards the identity, to keep it invertible."""

    covariance_: list[Array] = fitted()
    """With `store_covariance`, each class's covariance, as it is used."""
    _roots: list[Floats] = fitted()
    """A square root of each covariance, without the identity's part."""
    _ellipsoids: list[Any] = fitted(
        OneOf(None, Each(OneOf(None, ("columns", "columns *", float)), "classes"))
    )
    _levels: Floats = fitted(OneOf(None, "classes"))
    _identity: float = fitted()

    _checks_values = True

    @property
    def scalings_(self) -> list[Array]:
        """For each class, the variance along each of its axes."""
        return [np.linalg.svd(root, compute_uv=False) ** 2 + self._identity for root in self._roots]

    @property
    def rotations_(self) -> list[Array]:
        """For each class, those axes as columns."""
        return [np.linalg.svd(root, full_matrices=False)[2].T for root in self._roots]

    def decision_function(self, X: Any) -> Array:
        """A score for each class; for two classes one a row, the log odds of the second."""
        scores = self._apply(lambda X: self._answer(X, JOINT), X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _covariances(self, classes: Classes) -> list[Covariance]:
        diagonal = np.full(classes.moments.mean.shape[1], float(self.reg_param))
        pairs = zip(classes.spreads, (1 - self.reg_param) / classes.counts, strict=True)
        return [Covariance(spread.root * share**0.5, diagonal) for spread, share in pairs]

    def _solve(self, classes: Classes, kind: Any) -> None:
        identity, means, counts = float(self.reg_param), classes.moments.mean, classes.counts
        plain = self.shrinkage is None and self.covariance_estimator is None
        roots, ellipsoids, levels = [], [], np.full(counts.size, -np.inf)
        vars(self).pop("_roots", None)
        for code, (label, spread) in enumerate(zip(classes.labels, classes.spreads, strict=True)):
            root, ellipsoid = spread.root, None
            if counts[code]:
                if not root.any() and (counts[code] <= 1 or not identity):
                    raise TooFewRows(
                        f"Class {shown(label)} has only one distinct row, so it has no covariance. "
                        "Add rows of it, leave it out, or use LinearDiscriminantAnalysis."
                    )
                root = (
                    root / counts[code] ** 0.5
                    if plain
                    else covariance_root(self._class_covariance(classes, code))
                )
                root = root * (1 - identity) ** 0.5
                ellipsoid, logarithm = self._ellipsoid(root, means[code], label)
                with np.errstate(divide="ignore"):
                    levels[code] = np.log(classes.priors[code]) - logarithm / 2
            roots.append(root)
            ellipsoids.append(ellipsoid and tuple(ellipsoid))
        if levels.max() == -np.inf:
            raise TooFewRows("No class with a prior above 0 has rows.")
        self._roots, self._ellipsoids, self._levels, self._identity = (
            roots,
            ellipsoids,
            levels,
            identity,
        )
        if self.store_covariance:
            self.covariance_ = [
                (r.T @ r + identity * np.eye(r.shape[1])).astype(kind) for r in roots
            ]

    def _ellipsoid(self, root: Floats, mean: Floats, label: Any) -> tuple[Ellipsoid, float]:
        """The distance under a covariance, and the logarithm of its determinant."""
        identity, (height, width) = float(self.reg_param), root.shape
        if identity and 2 * height < width and np.square(root).sum() < 1e8 * identity:
            _, values, right = np.linalg.svd(root, full_matrices=False)
            variances = values**2 + identity
            logarithm = np.log(variances).sum() + (width - height) * np.log(identity)
            return Ellipsoid(
                mean, right.T * values / np.sqrt(variances * identity), identity
            ), logarithm
        if identity:
            require_columns_fit(width, copies=5)
            root = compressed([root, identity**0.5 * np.eye(width)])
        white = whiten(root, 0.0 if identity else self.tol, 1e-15 * np.abs(mean))
        if white.matrix.shape[1] < width:
            raise TooFewRows(
                f"The covariance of class {shown(label)} is singular: its rows span only "
                f"{white.matrix.shape[1]} of the {width} dimensions. Raise reg_param, to 0.1 say, "
                "or leave out columns that are constant in it or follow from others."
            )
        return Ellipsoid(mean, white.matrix), white.log_determinant

    @derived
    def _model(self) -> QuadraticScores:
        return QuadraticScores(
            [parts and Ellipsoid(*parts) for parts in self._ellipsoids], self._levels
        )
