"""Triangular factors, solutions and inverses, without the BLAS threads that would then spin."""

import numpy as np

from core.numerics.arrays import Floats
from core.numerics.jit import compiled
from core.numerics.products import add_rows, add_scaled, dot

_LARGEST_OWN = 720  # beyond which LAPACK gains more than its threads cost the next routine


def cholesky_root(gram: Floats, least: float, noise: float = -1.0) -> Floats | None:
    """The upper factor; None unless each pivot is above that share of its diagonal value.

    A row of which no more than `noise` is left, as a correlation, may be 0 instead.
    """
    if len(gram) <= _LARGEST_OWN:
        root = np.zeros(gram.shape)
        return root if _factor(np.ascontiguousarray(gram), least, noise, root) else None
    try:
        root = np.ascontiguousarray(np.linalg.cholesky(gram).T)
    except np.linalg.LinAlgError:
        return None
    return _if_sound(root, least * gram.diagonal())


def cholesky_in_place(upper: Floats, least: float) -> Floats | None:
    """The same from an upper triangle, which a large factor overwrites to save its memory."""
    if len(upper) <= _LARGEST_OWN:
        return cholesky_root(upper, least)
    from scipy.linalg import lapack

    smallest = least * upper.diagonal()
    lower, failed = lapack.dpotrf(upper.T, lower=1, clean=0, overwrite_a=1)
    return None if failed else _if_sound(lower.T, smallest)


def _if_sound(root: Floats, smallest: Floats) -> Floats | None:
    return root if (root.diagonal() ** 2 > smallest).all() else None


def solve_by_root(root: Floats, sides: Floats) -> Floats:
    """The solution of `root.T @ root`, for each column of `sides`. It reads the upper triangle."""
    if root.size * sides.shape[1] > 8 * _LARGEST_OWN**2:
        from scipy.linalg import lapack

        return np.asarray(lapack.dpotrs(root.T, sides, lower=1)[0])
    _substitute(np.ascontiguousarray(root), found := np.array(sides.T, np.float64, order="C"))
    return found.T


@compiled
def _substitute(root: Floats, sides: Floats) -> None:
    for k in range(len(sides)):
        side = sides[k]
        for i in range(side.size):
            side[i] /= root[i, i]
            add_scaled(root[i, i + 1 :], -side[i], side[i + 1 :])
        for i in range(side.size - 1, -1, -1):
            side[i] = (side[i] - dot(root[i, i + 1 :], side[i + 1 :])) / root[i, i]


@compiled
def _factor(gram: Floats, least: float, noise: float, root: Floats) -> bool:
    for i in range(len(gram)):
        row, given = root[i, i:], gram[i, i:]
        for j in range(row.size):
            row[j] = given[j]
        add_rows(root[:i], i, root[:i, i], -1.0, row)
        scale = 1 / np.sqrt(row[0]) if row[0] > least * given[0] else 0.0
        for j in range(0 if scale else row.size):
            if noise < 0 or not abs(row[j]) <= noise * np.sqrt(given[0]) * np.sqrt(
                gram[i + j, i + j]
            ):
                return False
        for j in range(row.size):
            row[j] *= scale
    return True


@compiled
def is_upper(matrix: Floats) -> bool:
    """Whether everything below the diagonal is 0."""
    for i in range(len(matrix)):
        for j in range(min(i, matrix.shape[1])):
            if matrix[i, j]:
                return False
    return True


@compiled
def invert_upper(
    root: Floats, least: Floats, inverse: Floats, squares: Floats
) -> tuple[float, float]:
    """Returns a bound on the inverse's norm if the columns were standardised, which is not finite
    if one has no more than the least spread, and the logarithm of the squared determinant."""
    size, total, logarithm = len(root), 0.0, 0.0
    for i in range(size - 1, -1, -1):
        row = inverse[i]
        row[i], squares[i] = 1.0, 0.0
        for k in range(i + 1, size, 16):  # in bands, which skip most of the zeros
            add_rows(inverse[k : k + 16], k, root[i, k:], -1.0, row[k:])
        for j in range(i, size):
            row[j] /= root[i, i]
            squares[j] += root[i, j] ** 2
        logarithm += 2 * np.log(abs(root[i, i]))
    for i in range(size):
        total += dot(inverse[i], inverse[i]) * squares[i] if squares[i] > least[i] ** 2 else np.inf
    return np.sqrt(total), logarithm
