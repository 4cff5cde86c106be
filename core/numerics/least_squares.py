"""Least squares on dense rows, with a penalty on the squares of the weights."""

from typing import Any, NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats, Indices
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.products import product
from core.numerics.scatter import row_products
from core.numerics.spreads import centre_and_root
from core.numerics.statistics import class_statistics
from core.numerics.threads import map_ranges
from core.numerics.triangles import cholesky_root, solve_by_root

_SOUND = 1e-8  # of a pivot, as a share of its diagonal: one refinement then gives every digit
_NOISE = 1e-11  # of a standardised column


class Squares(NamedTuple):
    """Rows with the same errors, under any weights, as the data less its centre and level."""

    rows: Floats
    targets: Floats
    centre: Floats
    level: Floats

    @classmethod
    def reduced(cls, X: Array, Y: Floats, weights: Floats, intercept: bool) -> "Squares":
        """With no more rows than columns and targets together."""
        tail, width = np.require(Y, np.float64, ["C", "W"]), X.shape[1]
        centre, root = centre_and_root(X, np.arange(len(X)), weights, intercept, 1e-7, tail)
        return cls(root[:, :width], root[:, width:], centre[:width], centre[width:])

    @classmethod
    def of(
        cls, X: Array, Y: Floats, weights: Floats, intercept: bool, order: Any = "C"
    ) -> "Squares":
        """With a row for each of X, in the `order` that NumPy names."""
        uneven = None if weights.min() == weights.max() else weights
        means = [class_statistics(Z, weights=uneven).mean[0] * intercept for Z in (X, Y)]
        roots, centred = np.sqrt(weights), np.empty(X.shape, order=order)
        map_ranges(
            lambda a, b: _centre(X, means[0], roots, a, b, centred), X.shape[1], X.size, most=4
        )
        return cls(centred, (Y - means[1]) * roots[:, np.newaxis], *means)

    def of_columns(self, columns: Indices) -> "Squares":
        """Those of some of the columns."""
        return self._replace(rows=self.rows.take(columns, axis=1), centre=self.centre[columns])


def shrunken(rows: Floats, targets: Floats, alpha: float) -> Floats:
    """The weights, a column for each target. Of many that fit alike, the shortest."""
    wide = len(rows) < rows.shape[1]
    gram = row_products(np.ascontiguousarray(rows)) if wide else rows.T @ rows
    require_finite(gram)
    np.fill_diagonal(gram, gram.diagonal() + alpha)
    # A short row beside long ones may hold little but their rounding.
    is_uneven = wide and (gram.diagonal() < _SOUND * gram.diagonal().max(initial=0)).any()
    if not gram.size or is_uneven or (root := cholesky_root(gram, _SOUND)) is None:
        return _by_singular_values(rows, targets, alpha)
    found, rest = np.zeros((len(gram), targets.shape[1])), targets
    for is_last in (False, True):
        found += solve_by_root(root, (rest if wide else product(rows.T, rest)) - alpha * found)
        weights = product(rows.T, found) if wide else found
        rest = rest if is_last else targets - product(rows, weights)
    return weights


def non_negative(rows: Floats, targets: Floats, alpha: float) -> Floats:
    """`shrunken`, with no weight below 0."""
    from scipy.optimize import nnls

    rows, targets, scales = _with_penalty(rows, targets, alpha)
    if not len(rows):  # for which SciPy returns memory that it has not filled
        return np.zeros((scales.size, targets.shape[1]))
    return np.column_stack([nnls(rows, target)[0] / scales for target in targets.T])


def _with_penalty(rows: Floats, targets: Floats, alpha: float) -> tuple[Floats, Floats, Floats]:
    """The penalty as further rows, then the columns at unit length; and their former lengths."""
    if alpha:
        rows = np.vstack((rows, alpha**0.5 * np.eye(rows.shape[1])))
        targets = np.vstack((targets, np.zeros((rows.shape[1], targets.shape[1]))))
    scales = np.sqrt(np.einsum("ij,ij->j", rows, rows))
    scales[scales == 0] = 1
    return rows / scales, targets, scales


def _by_singular_values(rows: Floats, targets: Floats, alpha: float) -> Floats:
    """The rank is judged on standardised columns, so that none is dropped for its unit."""
    rows, _, scales = _with_penalty(rows, targets, 0.0)
    left, values, right = np.linalg.svd(rows, full_matrices=False)
    if not (rank := np.count_nonzero(values > _NOISE * values.max(initial=0))):
        return np.zeros((len(scales), targets.shape[1]))
    order, shares = _dependences(right[:rank], scales)
    # The shortest weights lie in the span of the rows; `basis` is orthonormal and spans that.
    basis, triangle = np.linalg.qr((shares * scales[order]).T)
    leading = values[:rank, np.newaxis] * right[:rank, order[:rank]]
    reduced = (leading @ triangle.T, left[:, :rank].T @ targets)
    within, sides, lengths = _with_penalty(*reduced, alpha)
    weights = np.empty((len(scales), targets.shape[1]))
    weights[order] = basis @ (np.linalg.lstsq(within, sides, 1e-300)[0] / lengths[:, np.newaxis])
    return weights


def _dependences(span: Floats, scales: Floats) -> tuple[Indices, Floats]:
    """The columns, led by independent ones, and each as a sum of those.

    Shares that are only rounding become 0, or two copies of a huge column would seem to differ by
    as much as a small column holds.
    """
    from scipy.linalg import qr

    # Householder's method needs the largest first, but their rounding must not pass for a column.
    logs = np.log(scales / scales.max())
    graded = span * np.exp(logs / max(-logs.min() / 14, 1))
    order = qr(graded, mode="r", pivoting=True, check_finite=False)[1]
    shares = np.linalg.solve(span[:, order[: len(span)]], span[:, order])
    return order, np.where(np.abs(shares) > _NOISE, shares, 0)


@compiled
def _centre(X: Array, centre: Floats, roots: Floats, start: int, stop: int, out: Floats) -> None:
    if out.strides[0] >= out.strides[1]:
        for i in range(len(X)):
            row, result, own = X[i, start:stop], out[i, start:stop], centre[start:stop]
            for j in range(own.size):
                result[j] = (row[j] - own[j]) * roots[i]
        return
    for top in range(0, len(X), 8):  # rows that fill a cache line of `out`
        for j in range(np.uintp(start), np.uintp(stop)):
            for i in range(np.uintp(top), np.uintp(min(top + 8, len(X)))):
                out[i, j] = (X[i, j] - centre[j]) * roots[i]
