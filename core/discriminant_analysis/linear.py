"""Linear discriminant analysis."""

from collections.abc import Sequence
from dataclasses import field
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge

from core.base.declaration import NonNegative, derived, estimator, fitted
from core.base.errors import ParameterError, UnsupportedError
from core.base.forms import OneOf
from core.base.inputs import Accepts
from core.base.nested import Inner
from core.discriminant_analysis.base import Classes, Discriminant, Shrinkage, TooFewRows
from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.devices import float_type
from core.numerics.finite import require_finite
from core.numerics.posteriors import JOINT, LinearScores
from core.numerics.products import Multiplier
from core.numerics.shrinkage import shrunk
from core.numerics.spreads import compressed, covariance_root, joined, whiten
from core.numerics.stepwise import Covariance
from core.roles.transformers import Transformer

_ANY_ARRAY = Accepts(device=True)
_ROUNDING = 4 * np.finfo(float).eps


@estimator
class LinearDiscriminantAnalysis(Discriminant, Transformer):
    """Gaussian classes that share one covariance. It also finds the directions that part them."""

    solver: Literal["svd", "lsqr", "eigen"] = field(default="svd", kw_only=False)
    """With "svd" no covariance is held, which suits many columns. "lsqr" cannot transform."""
    shrinkage: Shrinkage = field(default=None, kw_only=False)
    priors: Sequence[NonNegative] | None = field(default=None, kw_only=False)
    n_components: Annotated[int, Ge(1)] | None = field(default=None, kw_only=False)
    """How many directions `transform` gives; by default all, one fewer than the classes."""
    store_covariance: bool = field(default=False, kw_only=False)
    tol: NonNegative = field(default=1e-4, kw_only=False)
    covariance_estimator: Inner = field(default=None, kw_only=False)

    coef_: Array = fitted()
    """The weight of each column in each decision function."""
    intercept_: Array = fitted()
    """The constant of each."""
    covariance_: Array = fitted()
    """The covariance within the classes, averaged by their priors."""
    scalings_: Array = fitted()
    """The directions, as columns; not with "lsqr"."""
    explained_variance_ratio_: Array = fitted()
    """Each direction's share of the variance between the classes."""
    xbar_: Array = fitted()
    """With "svd", the mean of the class means, which `transform` subtracts."""
    _rule: tuple[Floats, Floats, Floats] = fitted(
        OneOf(None, ("columns classes", "classes", "columns"))
    )
    """The weights, levels and centre of the scores that the probabilities come from."""
    _decision: tuple[Floats, Floats, Floats] = fitted(
        OneOf(None, ("columns scores", "scores", "columns"))
    )
    _projection: tuple[Floats, Floats] | None = fitted(OneOf(None, ("columns *", "columns")))

    _effort = 1.0
    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return _ANY_ARRAY

    def decision_function(self, X: Any) -> Array:
        """A score for each class; for two classes one a row, the log odds of the second."""
        scores = self._apply(self._decide, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _needs_each_spread(self) -> bool:
        weighted = self.priors is not None and (self.solver != "svd" or self.store_covariance)
        return weighted or self.shrinkage == "auto" or self.covariance_estimator is not None

    def _covariances(self, classes: Classes) -> list[Covariance]:
        shares = np.full(len(classes.spreads), 1 / classes.counts.sum())
        if self.solver != "svd" and shares.size > 1:
            shares = classes.priors / classes.counts
        roots = [
            spread.root * share**0.5 for spread, share in zip(classes.spreads, shares, strict=True)
        ]
        return [Covariance(np.concatenate(roots), np.zeros(roots[0].shape[1]))]

    def _solve(self, classes: Classes, kind: Any) -> None:
        means, counts, by_rows = classes.moments.mean, classes.counts, self.solver == "svd"
        most = min(len(means) - 1, means.shape[1])
        if (self.n_components or most) > most:
            raise ParameterError(
                f"n_components is {self.n_components}, but {len(means)} classes and "
                f"{means.shape[1]} columns have at most {most} direction(s)."
            )
        priors = classes.priors * (counts > 0)
        if not priors.any():
            raise TooFewRows("No class with a prior above 0 has rows.")
        pooled = classes.moments.pooled()
        offsets = classes.moments.means_less(pooled) * (counts > 0)[:, np.newaxis]
        middle = priors @ offsets / priors.sum()
        offsets, centre = offsets - middle, pooled.mean[0] + middle

        within = self._within(classes, priors) if not by_rows or self.store_covariance else None
        if within is not None:
            self.covariance_ = within.astype(kind)
        if by_rows or within is None:
            root = compressed([spread.root for spread in classes.spreads]) / counts.sum() ** 0.5
        else:
            root = covariance_root(within)
        white = whiten(root, self.tol if by_rows else 0.0, _ROUNDING * np.abs(centre)).matrix
        if not white.size:
            raise TooFewRows("No column varies within a class: each class needs two or more rows.")

        directions = None
        if by_rows:
            _, values, right = np.linalg.svd(
                np.sqrt(priors)[:, np.newaxis] * offsets @ white, False
            )
            white = directions = _signed(white @ right[values > self.tol * values[0]].T, root)
            self.xbar_, variances = centre.astype(kind), values**2
        elif self.solver == "eigen" and within is not None:
            variances, vectors = np.linalg.eigh(white.T @ (self._total(classes) - within) @ white)
            directions, variances = _signed(white @ vectors[:, ::-1], root), variances[::-1]
        self._projection = None
        if directions is not None:
            wanted = self.n_components or most
            self.scalings_ = directions.astype(kind)
            self.explained_variance_ratio_ = (variances / (variances.sum() or 1))[:wanted].astype(
                kind
            )
            self._projection = (directions[:, :wanted], centre * by_rows)
        self._set_rules(white, offsets, centre, priors, kind)

    def _set_rules(
        self, white: Floats, offsets: Floats, centre: Floats, priors: Floats, kind: Any
    ) -> None:
        def rule(offsets: Floats, origin: Floats) -> tuple[Floats, Floats, Floats]:
            whitened = offsets @ white
            with np.errstate(divide="ignore"):
                levels = np.log(priors) - np.square(whitened).sum(axis=1) / 2
            return white @ whitened.T, levels, origin

        weights, levels, origin = self._rule = rule(offsets, centre)
        if len(priors) == 2:
            weights, levels = weights[:, 1:] - weights[:, :1], levels[1:] - levels[:1]
        elif self.solver != "svd" and np.square(centre @ white).sum() < 1e9:
            # These solvers' scores are taken from 0, unless a shared part would swamp them.
            weights, levels, origin = rule(offsets + centre, 0 * centre)
        self._decision = (weights, levels, origin)
        self.coef_ = weights.T.astype(kind)
        self.intercept_ = (levels - origin @ weights).astype(kind)

    def _within(self, classes: Classes, priors: Floats) -> Floats:
        if len(classes.spreads) == 1:
            root = classes.spreads[0].root
            return shrunk(root.T @ root / classes.counts.sum(), float(self.shrinkage or 0))
        parts = (
            priors[c] * self._class_covariance(classes, c) for c in np.flatnonzero(priors).tolist()
        )
        return np.asarray(sum(parts) / priors.sum())

    def _total(self, classes: Classes) -> Floats:
        pooled, counts = classes.moments.pooled(), classes.counts
        shifts = classes.moments.means_less(pooled) * (counts > 0)[:, np.newaxis]
        spread = joined(classes.spreads, shifts, counts)
        return self._covariance(
            spread, pooled.mean[0], float(counts.sum()), lambda: classes.rows(None)
        )

    @derived
    def _model(self) -> LinearScores:
        return LinearScores(*self._rule)

    @derived
    def _scores(self) -> LinearScores:
        weights, levels, origin = self._decision
        return LinearScores(weights, np.clip(levels, -3e38, 3e38), origin)

    @derived
    def _projected(self) -> Multiplier | None:
        return self._projection and Multiplier(self._projection[0], centre=self._projection[1])

    def _decide(self, X: Matrix) -> Array:
        self._require_enough()
        scores: Array = self._scores(X, JOINT)
        return scores

    def _transform(self, X: Matrix) -> Matrix:
        self._require_enough()
        if self._projected is None:
            raise UnsupportedError("transform needs solver='svd' or 'eigen', not 'lsqr'.")
        if not self._projected.width:
            require_finite(X)
        return self._projected(X, float_type(X))

    def _names_out(self, names: Array) -> Array:
        usable = not self._lacking and self._projected
        return self._numbered(usable.width if usable else 0)


def _signed(directions: Floats, root: Floats) -> Floats:
    """Each direction turned so that its largest weight, on standardised columns, is positive."""
    standard = directions * np.sqrt(np.einsum("ij,ij->j", root, root))[:, np.newaxis]
    largest = standard[np.abs(standard).argmax(axis=0), np.arange(standard.shape[1])]
    return directions * np.where(largest < 0, -1.0, 1.0)
