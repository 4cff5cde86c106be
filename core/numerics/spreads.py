"""How rows scatter round their means, held as a square root so that nothing is lost by squaring."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix
from core.numerics.devices import host_rows
from core.numerics.finite import require_finite
from core.numerics.jit import compiled, compiled_sum
from core.numerics.products import add_scaled, dot
from core.numerics.scatter import NO_TAIL, scatter
from core.numerics.threads import map_parts, map_ranges

_SOUND = 1e-7  # a correlation matrix's eigenvalues above this have nine good digits
_NOISE = 1e-13


class Spread(NamedTuple):
    """With `a` a row less its mean, `root.T @ root` is the weighted sum of `outer(a, a)`."""

    root: Floats
    powers: Floats | None
    """If fourth moments are kept, the same for the longer rows `[a, a ** 2, 1]`."""

    def of_columns(self, columns: Indices) -> "Spread":
        """The spread of some of the columns."""
        root, longer = compressed([self.root[:, columns]]), self.powers
        if longer is not None:
            longer = longer[:, np.concatenate((columns, self.root.shape[1] + columns, [-1]))]
        return Spread(root, longer)

    def fourth(self, scales: Floats) -> float:
        """The weighted sum of the fourth powers of the lengths of `a / scales`."""
        assert self.powers is not None
        return float(np.square(self.powers[:, scales.size : -1] @ scales**-2).sum())


class Whitening(NamedTuple):
    """`matrix.T @ covariance @ matrix` is the identity, on the directions that have any spread."""

    matrix: Floats
    log_determinant: float
    """That of the covariance, if no direction is left out."""


def spread_of(
    X: Matrix,
    rows: Indices,
    weights: Floats,
    means: Floats,
    codes: Indices,
    tol: float,
    quartic: bool = False,
    tail: Floats = NO_TAIL,
) -> Spread:
    """The spread of those rows, with any `tail`, each round the one of `means` that its code names.

    Directions whose spread is `tol` of the columns' own are still told from rounding.
    """
    width = X.shape[1] + tail.shape[1]

    def deviations(part: slice) -> Floats:
        own = host_rows(X, rows[part])
        own = np.hstack((own, tail[rows[part]])) if tail.size else own
        return np.asarray(own - means[codes[part]])

    root = None
    if rows.size > width:
        gram = scatter(X, rows, weights, means, codes, tail)[:-1, :-1]
        require_finite(gram)
        root = root_of(gram, min(_NOISE, tol * tol))
        if root is not None and not quartic:
            return Spread(root, None)
    powers, roots = np.empty((0, 2 * width + 1)), np.sqrt(weights)[:, np.newaxis]
    height = max(2**20 // width, 4 * width)
    parts = [slice(top, top + height) for top in range(0, rows.size, height)]
    if root is None:  # too few rows to gain by a Gram matrix, or it is too badly conditioned
        root = np.empty((0, width))
        for part in parts:
            root = compressed([root, deviations(part) * roots[part]])
    if quartic and rows.size > 2 * width + 1:

        def gram_of(tops: range, turn: int) -> Floats:
            part = slice(tops[turn], tops[turn] + tops.step)
            longer = _with_powers(deviations(part))
            return scatter(longer, np.arange(len(longer)), weights[part])

        step = max(2**16 // width, 4 * width)
        gram, ranges = np.zeros((2 * width + 1,) * 2), range(0, rows.size, step)
        for first in range(0, len(ranges), 8):  # eight at a time, since each has sums of its own
            tops = ranges[first : first + 8]
            gram += sum(map_parts(partial(gram_of, tops), len(tops)))
        powers = covariance_root(gram)
    elif quartic:
        powers = np.hstack((_with_powers(deviations(slice(None))), np.ones_like(roots))) * roots
    return Spread(root, powers if quartic else None)


def fourth_moment(X: Array, rows: Indices, weights: Floats, centre: Floats) -> float:
    """The weighted sum of the fourth powers of those rows' distances from a centre."""
    parts = map_ranges(
        lambda a, b: _fourth_moment(X, rows[a:b], weights[a:b], centre), rows.size, X.size * 0.5
    )
    return float(sum(parts))


def joined(spreads: Sequence[Spread], shifts: Floats, weights: Floats) -> Spread:
    """The spread of several sets of rows together.

    A set of rows whose weight is `weights[i]` has its mean `shifts[i]` from the new one. With
    fourth moments, the spreads and those sets are the same.
    """
    held = weights > 0
    root = compressed(
        [*(s.root for s in spreads), shifts[held] * np.sqrt(weights[held, np.newaxis])]
    )
    if spreads[0].powers is None:
        return Spread(root, None)
    moved = []
    for spread, shift in zip(spreads, shifts, strict=True):
        assert spread.powers is not None
        first, second, ones = np.hsplit(spread.powers, [shift.size, 2 * shift.size])
        moved.append(
            np.hstack((first + ones * shift, second + (2 * first + ones * shift) * shift, ones))
        )
    return Spread(root, compressed(moved))


def root_of(gram: Floats, noise: float) -> Floats | None:
    """A square root; None if an eigenvalue of the correlations is above `noise`, yet unsound."""
    scales = np.sqrt(gram.diagonal())
    correlations = gram / np.outer(safe := np.where(scales > 0, scales, 1.0), safe)
    try:
        lower = np.linalg.cholesky(correlations)
        if lower.diagonal().min() ** 2 > _SOUND:
            return np.multiply(lower.T, scales, order="C")
    except np.linalg.LinAlgError:
        pass
    values, vectors = np.linalg.eigh(correlations)
    if values[0] < _SOUND and (noise < _NOISE or ((values > noise) & (values < _SOUND)).any()):
        return None
    kept = values > _NOISE
    return np.asarray(np.sqrt(values[kept, np.newaxis]) * vectors[:, kept].T * scales)


def covariance_root(covariance: Floats) -> Floats:
    """A square root of a matrix that there are no rows behind."""
    require_finite(covariance)
    root = root_of(covariance, _SOUND)
    assert root is not None
    return root


def whiten(root: Floats, tol: float, least: Floats | float = 0.0) -> Whitening:
    """Leaves out each column whose spread is at most `least`, and then each direction whose spread
    is at most `tol` of the columns' own, so that no unit matters."""
    height, width = root.shape
    if height == width and is_upper(root):
        inverse = np.zeros((width, width))
        longest, logarithm = _invert_upper(
            np.ascontiguousarray(root), np.zeros(width) + least, inverse, np.empty(width)
        )
        if longest * max(tol, 1e-15) < 1:
            return Whitening(inverse, logarithm)
    scales = np.sqrt(np.einsum("ij,ij->j", root, root))
    require_finite(scales)
    inverses = (scales > least) / np.where(scales > 0, scales, 1.0)
    scaled = root * inverses
    if 2 * height < width and tol * tol > _NOISE * width:
        squares, left = np.linalg.eigh(scaled @ scaled.T)
        kept = squares > tol * tol
        return Whitening(scaled.T @ (left[:, kept] / squares[kept]) * inverses[:, np.newaxis], 0.0)
    _, values, right = np.linalg.svd(scaled, full_matrices=False)
    kept = values > max(tol, 1e-15 * width)
    logarithm = 2 * float(np.log(values * scales).sum()) if kept.sum() == width else 0.0
    return Whitening(right[kept].T / values[kept] * inverses[:, np.newaxis], logarithm)


def _with_powers(deviations: Floats) -> Floats:
    return np.hstack((deviations, deviations**2))


def compressed(roots: list[Floats]) -> Floats:
    """One square root, no taller than it is wide, of the sum of their squares."""
    stacked = np.concatenate(roots)
    require_finite(stacked)
    return np.asarray(np.linalg.qr(stacked, "r")) if len(stacked) > stacked.shape[1] else stacked


@compiled_sum
def _fourth_moment(X: Array, rows: Indices, weights: Floats, centre: Floats) -> float:
    total = 0.0
    for i in range(rows.size):
        row, squares = X[rows[i]], 0.0
        for j in range(row.size):
            squares += (row[j] - centre[j]) ** 2
        total += weights[i] * squares * squares
    return total


@compiled
def is_upper(matrix: Floats) -> bool:
    """Whether everything below the diagonal is 0."""
    for i in range(len(matrix)):
        for j in range(min(i, matrix.shape[1])):
            if matrix[i, j]:
                return False
    return True


@compiled
def _invert_upper(
    root: Floats, least: Floats, inverse: Floats, squares: Floats
) -> tuple[float, float]:
    """Returns a bound on the inverse's norm if the columns were standardised, which is not finite
    if one has no more than the least spread, and the logarithm of the squared determinant."""
    size, total, logarithm = len(root), 0.0, 0.0
    for i in range(size - 1, -1, -1):
        row = inverse[i]
        row[i], squares[i] = 1.0, 0.0
        for k in range(i + 1, size):
            add_scaled(inverse[k, k:], -root[i, k], row[k:])
        for j in range(i, size):
            row[j] /= root[i, i]
            squares[j] += root[i, j] ** 2
        logarithm += 2 * np.log(abs(root[i, i]))
    for i in range(size):
        total += dot(inverse[i], inverse[i]) * squares[i] if squares[i] > least[i] ** 2 else np.inf
    return np.sqrt(total), logarithm
