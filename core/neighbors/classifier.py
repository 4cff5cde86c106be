"""The k-nearest-neighbours classifier."""

import math
from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any, Literal

import numpy as np
import scipy.sparse as sp
from annotated_types import Ge

from core.base.declaration import Jobs, derived, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.forms import Like, OneOf, Places
from core.base.inputs import DENSE, SPARSE, Accepts
from core.base.targets import Labels, Weights, weighted_rows
from core.numerics.arrays import Array, Floats, Indices, Matrix, row_span
from core.numerics.columns import copied
from core.numerics.nearest import ANGLE, Nearest, capped_weights, weighted_votes
from core.roles.predictors import Classifier

_POWERS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": math.inf,
    "cosine": ANGLE,
}
_BLOCK_CELLS = 2**22


@estimator
class KNeighborsClassifier(Classifier):
    """Gives a row the label that most of the nearest training rows have."""

    n_neighbors: Annotated[int, Ge(1)] = field(default=5, kw_only=False)
    """How many rows vote. A row's weight counts as that many of them."""
    weights: Literal["uniform", "distance"] | Callable[..., Any] | None = "uniform"
    """Whether the votes are equal, or in inverse proportion to the distance."""
    algorithm: Literal["auto", "ball_tree", "kd_tree", "brute"] = "auto"
    """Accepted for compatibility: the search is exact, by whatever suits the data."""
    leaf_size: Annotated[int, Ge(1)] = 30
    """Accepted for compatibility."""
    p: Annotated[float, Ge(1)] = 2
    """The power of the Minkowski distance."""
    metric: Literal[
        "minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "cosine"
    ] = "minkowski"
    """The distance."""
    n_jobs: Jobs = None
    """Accepted for compatibility: every core is used."""

    n_samples_fit_: int = fitted()
    """The number of training rows."""
    effective_metric_: str = fitted()
    """The distance's own name."""
    _training: tuple[Matrix, Indices, Indices, Weights, float] = fitted(
        (
            Like("held columns"),
            Places("held"),
            Places("held", "classes"),
            OneOf(None, "held"),
            float,
        )
    )
    """The rows that have weight, their positions, codes and weights, and the distance's power."""

    @property
    def accepts(self) -> Accepts:
        return (
            SPARSE
            if self.metric != "chebyshev" and (self.metric != "minkowski" or self.p in (1, 2))
            else DENSE
        )

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the votes."""

        def shares(votes: Floats) -> Floats:
            votes /= votes.sum(axis=1, keepdims=True)
            return votes

        return self._apply(lambda X: self._tally(shares, X).astype(X.dtype, copy=False), X)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and positions of each row's neighbours, the nearest first.

        Without X, those of the training rows that have weight, none of which is its own.
        """
        self._require_fitted()
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        basis, rows, *_ = self._training
        KNeighborsClassifier(count).check_params()
        self._require_rows(count + (X is None), rows.size)
        if X is None:
            distances, places = self._nearest(basis, count + 1)
            others = places != np.arange(rows.size)[:, np.newaxis]
            others[others.all(axis=1), -1] = False  # among many copies, a row may not find itself
            distances, places = (found[others].reshape(-1, count) for found in (distances, places))
        else:
            distances, places = self._apply(lambda X: self._nearest(X, count), X)
        return (distances, rows[places]) if return_distance else rows[places]

    def kneighbors_graph(
        self,
        X: Any = None,
        n_neighbors: int | None = None,
        mode: Literal["connectivity", "distance"] = "connectivity",
    ) -> Any:
        """The same as a sparse matrix of ones, or distances, with a column a training row."""
        if mode not in ("connectivity", "distance"):
            raise ParameterError(f"mode must be 'connectivity' or 'distance'; got {mode!r}.")
        distances, places = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(places.size)
        starts = np.arange(len(places) + 1) * places.shape[1]
        return sp.csr_matrix((values, places.ravel(), starts), (len(places), self.n_samples_fit_))

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        rows, own = weighted_rows(X.shape[0], weights)
        power = _POWERS.get(self.metric, float(self.p))
        self.classes_, self.n_samples_fit_ = y.classes, X.shape[0]
        names = {2.0: "euclidean", 1.0: "manhattan"} if self.metric == "minkowski" else {}
        self.effective_metric_ = names.get(power, self.metric)
        basis = X[rows] if rows.size < X.shape[0] else copied(X)
        self._training = (
            basis,
            rows,
            y.codes[rows],
            None if weights is None else own,
            power,
        )

    @derived
    def _nearest(self) -> Nearest:
        return Nearest(self._training[0], self._training[4])

    def _require_rows(self, count: int, held: float) -> None:
        if count > held:
            raise InputError(
                f"{count} neighbours are needed, but it was fitted on {held:g} row(s). Lower "
                "n_neighbors."
            )

    def _tally(self, finish: Callable[[Floats], Array], X: Matrix) -> Array:
        _, rows, codes, own, _ = self._training
        self._require_rows(
            self.n_neighbors, rows.size if own is None else max(rows.size, own.sum())
        )
        count, classes = min(self.n_neighbors, rows.size), len(self.classes_)
        results, height = [], max(_BLOCK_CELLS // (count + classes), 1)
        for top in range(0, X.shape[0], height):
            distances, places = self._nearest(row_span(X, top, top + height), count)
            votes = capped_weights(places, own, self.n_neighbors)
            if callable(self.weights):
                votes *= self.weights(distances)
                if not (np.isfinite(votes).all() and votes.min() >= 0 and votes.any(axis=1).all()):
                    raise InputError(
                        "The weights function must give each row finite weights, not all 0."
                    )
            elif self.weights == "distance":  # rows at no distance take all the votes
                votes *= np.divide(
                    distances[:, :1], distances, out=np.ones(votes.shape), where=distances > 0
                )
            results.append(finish(weighted_votes(places, votes, codes, classes)))
        return np.concatenate(results)

    def _predict(self, X: Matrix) -> Indices:
        return self._tally(lambda votes: votes.argmax(axis=1), X)
