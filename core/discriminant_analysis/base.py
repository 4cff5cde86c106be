"""What both discriminant analyses share: the classes' moments, priors and covariances."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from core.base.declaration import Fraction, NonNegative, estimator, fitted, fitted_names
from core.base.errors import InputError, ParameterError, UnsupportedError
from core.base.estimator import Estimator, clone
from core.base.forms import Each, OneOf
from core.base.memory import require_columns_fit
from core.base.nested import Inner
from core.base.targets import Labels, Weights, members_of, weight_argument, weighted_rows
from core.covariance.estimators import EmpiricalCovariance
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.devices import float_type, host_rows
from core.numerics.shrinkage import ledoit_wolf_share, shrunk
from core.numerics.spreads import Spread, joined, spread_of
from core.numerics.statistics import ClassStatistics, class_statistics, is_rounding
from core.numerics.stepwise import Covariance, GaussianClasses
from core.roles.online import OnlineClassifier
from core.roles.predictors import given_priors, require_two_classes
from core.roles.probabilistic import Probabilistic
from core.roles.summaries import Stepper, Summarised

Shrinkage: TypeAlias = Literal["auto"] | Fraction | None


class TooFewRows(InputError):
    """The rows so far do not determine a model."""


class Classes(NamedTuple):
    """All that is known of the rows so far."""

    labels: Array
    moments: ClassStatistics
    spreads: list[Spread]
    """One for each class, or one for all of them, each round its own mean."""
    priors: Floats
    rows: Callable[[int | None], tuple[Array, Weights]]
    """The rows and weights of a class, or of all, in this batch."""

    @property
    def counts(self) -> Floats:
        """The weight of each class."""
        return self.moments.weight[:, 0]

    def of_columns(self, columns: Indices) -> "Classes":
        """What is known of some of the columns, but for the rows themselves."""
        spreads = [spread.of_columns(columns) for spread in self.spreads]
        return self._replace(moments=self.moments.of_columns(columns), spreads=spreads)


@estimator
class Discriminant(Probabilistic, OnlineClassifier, Summarised):
    """A subclass writes `_solve`. It declares `solver`, `shrinkage`, `priors`, `tol` and more."""

    solver: str = "svd"
    """How the covariance is factored."""
    shrinkage: Shrinkage = None
    """The share by which a covariance is pulled towards equal, uncorrelated columns. "auto" is
    Ledoit and Wolf's, on standardised columns. It needs a solver other than "svd"."""
    priors: Sequence[NonNegative] | None = None
    """The probability of each class, in the order of the sorted labels. By default, its share."""
    store_covariance: bool = False
    """Whether to keep `covariance_` where the solver has no need of it."""
    tol: NonNegative = 1e-4
    """A direction counts as having no spread if that is at most this share of the columns' own."""
    covariance_estimator: Inner = None
    """What estimates a covariance, instead of `shrinkage`."""

    means_: Array = fitted()
    """The mean of each column in each class."""
    priors_: Array = fitted()
    """The probability of each class."""
    _moments: Floats = fitted("4 classes columns")
    _spreads: list[Any] = fitted(Each(("* columns", OneOf(None, "* *")), "*"))
    _lacking: str | None = fitted(str | None)
    """Why the batches so far do not yet make a model."""

    def check_params(self) -> None:
        super().check_params()
        name, inner = type(self).__name__, self.covariance_estimator
        if self.solver == "svd" and (self.shrinkage is not None or inner is not None):
            given = "shrinkage" if inner is None else "covariance_estimator"
            raise UnsupportedError(f"{name}: {given} needs solver='eigen', not 'svd'.")
        if inner is not None and self.shrinkage:
            raise ParameterError(f"{name}: give covariance_estimator or shrinkage, not both.")
        if isinstance(inner, Estimator):
            inner.check_params()
            if not isinstance(inner, EmpiricalCovariance):
                raise ParameterError(
                    f"{name}: covariance_estimator cannot be a {type(inner).__name__}."
                )

    def _solve(self, classes: Classes, kind: Any) -> None:
        """Set the model, with public arrays of this type of float, or raise `TooFewRows`."""
        raise NotImplementedError

    def _needs_each_spread(self) -> bool:
        return True

    def _covariances(self, classes: Classes) -> list[Covariance]:
        """Without shrinkage, that of each class or the one of all."""
        raise NotImplementedError

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        self._adopt(self._statistics(X, y, weights), float_type(X))

    def _absorb(self, X: Matrix, y: Labels, weights: Weights, resume: bool) -> None:
        if not self._can_summarise():
            raise ParameterError("partial_fit needs a covariance_estimator of this library's own.")
        try:
            self._adopt(self._statistics(X, y, weights, resume), float_type(X))
        except TooFewRows as error:
            self._lacking = f"{error} It cannot predict until partial_fit has had more rows."
            warnings.warn(self._lacking, stacklevel=4)

    def _can_summarise(self) -> bool:
        return isinstance(self.covariance_estimator, EmpiricalCovariance | None)

    def _stepper(self, statistics: Classes) -> Stepper | None:
        if self.shrinkage or self.covariance_estimator is not None or self.tol > 1e-4:
            return None  # a subset's covariance is then no part of the whole one
        with np.errstate(divide="ignore"):
            levels = np.log(statistics.priors)
        return GaussianClasses(statistics.moments.mean, self._covariances(statistics), levels)

    def _adopt(self, statistics: Classes, kind: Any) -> None:
        labels, moments, spreads, priors, _ = statistics
        for name in fitted_names(type(self)):
            if name not in ("n_features_in_", "feature_names_in_"):
                vars(self).pop(name, None)
        self.classes_, self._lacking = labels, None
        self._moments, self._spreads = moments.cells, list(map(tuple, spreads))
        self.means_, self.priors_ = moments.mean.astype(kind), priors.astype(kind)
        self._solve(statistics, kind)

    def _require_enough(self) -> None:
        if self._lacking:
            raise InputError(self._lacking)

    def _answer(self, X: Matrix, kind: int) -> Array:
        self._require_enough()
        return self._model(X, kind)

    def _derive(self) -> None:
        if not self._lacking:
            super()._derive()

    def _statistics(self, X: Matrix, y: Labels, weights: Weights, resume: bool = False) -> Classes:
        """Those of a batch and, if it resumes, of the earlier ones."""
        require_two_classes(self, len(y.classes))
        count, each = len(y.classes), self._needs_each_spread()
        if self.solver != "svd" or self.store_covariance:
            require_columns_fit(X.shape[1], copies=4 + count * each)
        moments = class_statistics(X, y.codes, count, weights)
        rows, own = weighted_rows(X.shape[0], weights)
        codes, means = y.codes[rows], moments.mean
        quartic = self.shrinkage == "auto" or getattr(
            self.covariance_estimator, "needs_fourth_moments", False
        )
        parts: Any = members_of(codes, count) if each else [slice(None)]
        spreads = [spread_of(X, rows[p], own[p], means, codes[p], self.tol, quartic) for p in parts]
        if resume:
            moments, spreads = self._merged(moments, spreads)

        def rows_of(code: int | None) -> tuple[Array, Weights]:
            chosen: Indices = rows if code is None else rows[codes == code]
            return host_rows(X, chosen), None if weights is None else weights[chosen]

        priors = self._settle_priors(moments.weight[:, 0])
        return Classes(y.classes, moments, spreads, priors, rows_of)

    def _merged(
        self, moments: ClassStatistics, spreads: list[Spread]
    ) -> tuple[ClassStatistics, list[Spread]]:
        earlier, kept = ClassStatistics(self._moments), [Spread(*parts) for parts in self._spreads]
        if len(kept) != len(spreads) or (kept[0].powers is None) != (spreads[0].powers is None):
            raise ParameterError(
                "It was converted, or its parameters have changed too much, so it cannot go on; "
                "call fit instead."
            )
        both = earlier.merged(moments)
        shifts = np.stack([part.means_less(both) for part in (earlier, moments)], axis=1)
        counts = np.stack([part.weight[:, 0] for part in (earlier, moments)], axis=1)
        shifts[counts == 0] = 0
        sets = zip(
            kept,
            spreads,
            shifts.reshape(len(kept), -1, shifts.shape[2]),
            counts.reshape(len(kept), -1),
            strict=True,
        )
        return both, [joined([old, new], moves, sizes) for old, new, moves, sizes in sets]

    def _settle_priors(self, counts: Floats) -> Floats:
        priors = given_priors(self, "priors", counts.size)
        if priors is not None and abs(priors.sum() - 1) > 1e-5:
            warnings.warn("The priors do not sum to 1, so they are scaled to.", stacklevel=6)
        priors = counts if priors is None else priors
        return priors / float(priors.sum())

    def _covariance(
        self, spread: Spread, mean: Floats, count: float, rows: Callable[[], Any]
    ) -> Floats:
        """The covariance of one set of rows, as the parameters ask."""
        inner: Any = self.covariance_estimator
        if isinstance(inner, EmpiricalCovariance):
            return inner.from_spread(spread, mean, count)[0]
        if inner is not None:
            (X, weights), inner = rows(), clone(inner)
            inner.fit(X, **weight_argument(inner.fit, weights))
            if not hasattr(inner, "covariance_"):
                raise ParameterError(
                    f"covariance_estimator, a {type(inner).__name__}, has no covariance_."
                )
            return np.array(inner.covariance_, float)
        sample: Floats = spread.root.T @ spread.root / count
        if not isinstance(self.shrinkage, str):
            return shrunk(sample, self.shrinkage or 0.0)
        scales = np.sqrt(sample.diagonal())
        scales[is_rounding(scales, mean)] = 1
        units: Floats = np.outer(scales, scales)
        standard = sample / units
        return units * shrunk(standard, ledoit_wolf_share(standard, spread.fourth(scales), count))

    def _class_covariance(self, classes: Classes, code: int) -> Floats:
        mean, count = classes.moments.mean[code], float(classes.counts[code])
        return self._covariance(classes.spreads[code], mean, count, lambda: classes.rows(code))
