"""How rows scatter round their means, held as a square root so that nothing is lost by squaring."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import NO_CODES, Array, Floats, Indices, Matrix
from core.numerics.devices import host_rows
from core.numerics.finite import require_finite
from core.numerics.jit import compiled_sum
from core.numerics.products import Multiplier, dot
from core.numerics.scatter import NO_TAIL, scatter
from core.numerics.statistics import class_statistics
from core.numerics.threads import map_parts, map_ranges
from core.numerics.triangles import cholesky_root, invert_upper, is_upper

_SOUND = 1e-7  # a correlation matrix's eigenvalues above this have nine good digits
_NOISE = 1e-13
_EXACT = 1e-12  # a spread, of standardised columns, that no caller tells from none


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
) -> Spread:
    """The spread of those rows, each round the one of `means` that its code names.

    Directions whose spread is `tol` of the columns' own are still told from rounding.
    """
    width = X.shape[1]

    def deviations(part: slice) -> Floats:
        return np.asarray(host_rows(X, rows[part]) - means[codes[part]])

    root = powers = None
    if rows.size > width:
        root, dropped = root_of(scatter(X, rows, weights, means, codes)[:-1, :-1])
        root = None if dropped.size and tol * tol < _NOISE else root
    root = _root_of_rows(deviations, weights, width) if root is None else root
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
        roots = np.sqrt(weights)[:, np.newaxis]
        powers = np.hstack((_with_powers(deviations(slice(None))), np.ones_like(roots))) * roots
    return Spread(root, powers)


def centre_and_root(
    X: Array, rows: Indices, weights: Floats, centring: bool, tol: float, tail: Floats = NO_TAIL
) -> tuple[Floats, Floats]:
    """The mean of those rows with any `tail`, or else 0, and the root of `spread_of` round that.

    The pass that gives the root gives the mean too, as an offset from the medians of a few rows.
    """

    def whole(part: slice) -> Floats:
        own = X[rows[part]].astype(np.float64, copy=False)
        return np.hstack((own, tail[rows[part]])) if tail.size else own

    sample = np.sort(whole(slice(None, None, rows.size // 15 + 1)), axis=0)
    centre = sample[len(sample) // 2] if centring else np.zeros(sample.shape[1])
    if rows.size <= centre.size:
        own = whole(slice(None))
        centre = class_statistics(own, weights=weights).mean[0] * centring
        return centre, (own - centre) * np.sqrt(weights)[:, np.newaxis]
    root = None
    for _ in range(3):  # again only if those rows were far from the mean
        sums = scatter(X, rows, weights, centre[np.newaxis], NO_CODES, tail)
        require_finite(sums)
        offset = sums[-1, :-1] / sums[-1, -1] * centring
        centre, gram = centre + offset, sums[:-1, :-1] - np.outer(sums[-1, :-1], offset)
        if (4 * gram.diagonal() >= sums.diagonal()[:-1]).all():
            root, dropped = root_of(gram)
            break
    if root is not None and dropped.size and tol * tol < _NOISE:
        # Columns that add up exactly, as one-hot codes do, are far quicker to check than to factor.
        dropped, width = dropped * np.sqrt(sums[-1, -1]), X.shape[1]
        rest = Multiplier(dropped[:width], centre=centre[:width])(X)
        if tail.size:
            rest += Multiplier(dropped[width:], centre=centre[width:])(tail)
        squares = np.einsum("ij,ij->i", rest, rest)[rows]
        root = root if dot(squares, weights) <= _EXACT**2 * sums[-1, -1] else None
    if root is None:
        root = _root_of_rows(lambda part: whole(part) - centre, weights, centre.size)
    return centre, root


def _root_of_rows(deviations: Callable[[slice], Floats], weights: Floats, width: int) -> Floats:
    """For too few rows to gain by a Gram matrix, or where that is too badly conditioned."""
    root, height = np.empty((0, width)), max(2**20 // width, 4 * width)
    for top in range(0, weights.size, height):
        part = slice(top, top + height)
        root = compressed([root, deviations(part) * np.sqrt(weights[part, np.newaxis])])
    return root


def fourth_moment(X: Array, rows: Indices, weights: Floats, centre: Floats, unit: float) -> float:
    """The weighted sum of the fourth powers of those rows' distances from a centre, in a unit."""
    parts = map_ranges(
        lambda a, b: _fourth_moment(X, rows[a:b], weights[a:b], centre, unit),
        rows.size,
        X.size * 0.5,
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


def root_of(gram: Floats, noise: float = _NOISE) -> tuple[Floats | None, Floats]:
    """A square root, which is None if an eigenvalue of the correlations is above `noise`, yet
    unsound; and as columns, the mixtures of varying columns that it takes to be constant."""
    require_finite(gram)
    if (root := cholesky_root(gram, _SOUND, _NOISE)) is not None:
        if (kept := root.diagonal() > 0).all():
            return root, np.empty((len(gram), 0))
        inverse, work = np.zeros(gram.shape), np.zeros((2, len(gram)))
        if (mixed := ~kept & (gram.diagonal() > 0)).any():
            invert_upper(root + np.diag(~kept), work[0], inverse, work[1])
        return root[kept], inverse[:, mixed] / np.sqrt(gram.diagonal()[mixed])
    held = np.flatnonzero(gram.diagonal())
    scales = np.sqrt(gram.diagonal()[held])
    values, vectors = np.linalg.eigh(gram[np.ix_(held, held)] / np.outer(scales, scales))
    kept = values > _NOISE
    root, dropped = np.zeros((kept.sum(), len(gram))), np.zeros((len(gram), (~kept).sum()))
    root[:, held] = np.sqrt(values[kept, np.newaxis]) * vectors[:, kept].T * scales
    dropped[held] = vectors[:, ~kept] / scales[:, np.newaxis]
    return None if ((values > noise) & (values < _SOUND)).any() else root, dropped


def covariance_root(covariance: Floats) -> Floats:
    """A square root of a matrix that there are no rows behind."""
    root = root_of(covariance, _SOUND)[0]
    assert root is not None
    return root


def whiten(root: Floats, tol: float, least: Floats | float = 0.0) -> Whitening:
    """Leaves out each column whose spread is at most `least`, and then each direction whose spread
    is at most `tol` of the columns' own, so that no unit matters."""
    height, width = root.shape
    if height == width and is_upper(root):
        inverse = np.zeros((width, width))
        longest, logarithm = invert_upper(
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
def _fourth_moment(X: Array, rows: Indices, weights: Floats, centre: Floats, unit: float) -> float:
    total, factor = 0.0, 1 / unit
    for i in range(rows.size):
        row, squares = X[rows[i]], 0.0
        for j in range(row.size):
            squares += ((row[j] - centre[j]) * factor) ** 2
        total += weights[i] * squares * squares
    return total
