"""Classifiers that carry labels along a graph of the rows."""

import warnings
from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Lt

from core.base import progress
from core.base.declaration import Jobs, NonNegative, derived, estimator, fitted
from core.base.errors import InputError
from core.base.forms import Count, Like, Places, Sizes
from core.base.inputs import SPARSE, Accepts
from core.base.memory import require_square_fits
from core.base.sklearn_protocol import warn_unconverged
from core.base.targets import Labels, Weights, weighted_rows
from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.columns import copied
from core.numerics.finite import require_finite
from core.numerics.graphs import dense, sparse
from core.numerics.graphs.seeds import FixedPoint, Seeds, one_hot
from core.numerics.products import Multiplier
from core.roles.semi_supervised import SemiSupervised
from core.semi_supervised.graphs import Graph

_EDGES = Accepts(sparse=True, pairwise=True, least=0)


@estimator
class GraphClassifier(SemiSupervised):
    """A subclass finds the fixed point on the graph that `Graph.among_rows` gives."""

    kernel: Literal["rbf", "knn", "precomputed"] | Callable[..., Any] = field(
        default="rbf", kw_only=False
    )
    """The graph: between all rows, which takes 8 bytes for each pair, or to each row's nearest.
    With "precomputed", X holds each row's edges to the training rows."""
    gamma: NonNegative = 20
    """The rate of the RBF kernel."""
    n_neighbors: Annotated[int, Ge(1)] = 7
    """The edges of each row with "knn", one of which is to itself."""
    max_iter: Annotated[int, Ge(1)] = 1000
    """The most steps of an iteration. Where it can, elimination then finds the exact solution."""
    tol: NonNegative = 1e-3
    """The most by which an iteration's probabilities may miss the fixed point."""
    n_jobs: Jobs = None
    """Accepted for compatibility: every core is used."""

    X_: Matrix = fitted(Like("* *"))
    """The training rows; empty with a precomputed kernel."""
    label_distributions_: Floats = fitted("rows classes")
    """The probability of each class for each training row."""
    transduction_: Array = fitted()
    """The likeliest label of each."""
    n_iter_: int = fitted()
    """The steps of the iteration, or 1 if there was none."""
    _nodes: tuple[tuple[Any, float, int], Indices, Floats, Floats] = fitted(
        (
            (Literal["rbf", "knn", "precomputed"], NonNegative, Count),
            Places("held", "rows"),
            "held",
            "classes",
        )
    )
    """The kernel as it was in `fit`, the rows that have weight, those weights, and the priors."""

    @property
    def accepts(self) -> Accepts:
        return _EDGES if self.kernel == "precomputed" else SPARSE

    def check_room(self, rows: int, room: float | None = None) -> None:
        advice = "Use kernel='knn', whose graph grows only as the rows do."
        require_square_fits(rows if self.kernel == "rbf" else 0, room=room, advice=advice)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class: that of the training rows, averaged by the kernel."""
        return self._apply(lambda X: self._chances(X).astype(X.dtype, copy=False), X)

    def _settle(self, X: Matrix, seeds: Seeds) -> FixedPoint:
        raise NotImplementedError

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        rows, own = weighted_rows(X.shape[0], weights)
        if self.kernel == "knn" and self.n_neighbors > max(rows.size, own.sum()):
            raise InputError(
                f"n_neighbors is {self.n_neighbors}, but n_samples = {rows.size}. Lower it."
            )
        codes, classes = y.codes[rows], len(y.classes)
        totals = np.bincount(codes[codes >= 0], own[codes >= 0])
        kernel = (self.kernel, float(self.gamma), int(self.n_neighbors))
        self.classes_, self._nodes = y.classes, (kernel, rows, own.copy(), totals / totals.sum())
        self.X_ = np.empty((0, 0)) if self.kernel == "precomputed" else copied(X)

        seeds = Seeds(codes, classes, own, float(self.tol), int(self.max_iter), progress.listener())
        masses, self.n_iter_, converged = self._settle(X, seeds)
        require_finite(masses)
        if not converged:
            warn_unconverged(
                f"The labels did not settle to tol={self.tol} in max_iter={self.max_iter} steps."
            )
        if cut_off := np.count_nonzero(~masses.any(axis=1)):
            warnings.warn(
                f"No path leads from {cut_off} row(s) to a label, so they get the classes' shares "
                "of the labels. A graph with more edges, as from a higher n_neighbors, would "
                "reach them.",
                stacklevel=4,
            )
        found = np.zeros((X.shape[0], classes))
        found[rows] = self._shares(masses)
        self.label_distributions_ = found
        if (others := np.setdiff1d(np.arange(len(found)), rows, assume_unique=True)).size:
            found[others] = self._chances(X[others])
        self.transduction_ = y.classes[found.argmax(axis=1)]

    @derived
    def _graph(self) -> Graph:
        kernel, rows, weights, _ = self._nodes
        return Graph(kernel, self.X_, rows, weights)

    @derived
    def _distributions(self) -> Multiplier:
        return Multiplier(self.label_distributions_[self._nodes[1]])

    def _is_sound(self, sizes: Sizes) -> bool:
        whole = self.kernel == "precomputed" or self.X_.shape == (sizes["rows"], sizes["columns"])
        return bool(whole and self._nodes[0][0] == self.kernel)

    def _shares(self, masses: Floats) -> Floats:
        masses[~masses.any(axis=1)] = self._nodes[3]
        shares: Floats = masses / masses.sum(axis=1, keepdims=True)
        return shares

    def _chances(self, X: Matrix) -> Floats:
        return self._shares(self._graph.average(X, self._distributions))

    def _predict(self, X: Matrix) -> Indices:
        return np.asarray(self._chances(X).argmax(axis=1))


@estimator
class LabelPropagation(GraphClassifier):
    """Gives each row without a label the weighted mean of its neighbours. Given labels stay."""

    def _settle(self, X: Matrix, seeds: Seeds) -> FixedPoint:
        if self.kernel == "rbf" and seeds.codes.min() >= 0:
            return FixedPoint(one_hot(seeds.codes, seeds.classes), 1)
        if isinstance(graph := self._graph.among_rows(X), np.ndarray):
            return dense.propagate(graph, seeds)
        return sparse.propagate(graph, seeds, self.kernel == "knn" and X.shape[1] <= 2)


@estimator
class LabelSpreading(GraphClassifier):
    """Lets labels fade as they spread, and neighbours outweigh one, which suits noisy labels."""

    alpha: Annotated[float, Gt(0), Lt(1)] = 0.2
    """How much a row takes from its neighbours, as against its own label."""
    max_iter: Annotated[int, Ge(1)] = 30

    def _settle(self, X: Matrix, seeds: Seeds) -> FixedPoint:
        graph: Any = self._graph.among_rows(X)
        spread = dense.spread if isinstance(graph, np.ndarray) else sparse.spread
        return spread(graph, float(self.alpha), seeds)
