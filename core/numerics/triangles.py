"""Factors and inverts triangular matrices, without the BLAS threads that would then spin."""

import numpy as np

from core.numerics.arrays import Floats
from core.numerics.jit import compiled
from core.numerics.products import add_scaled, dot

_LARGEST_OWN = 720  # beyond which LAPACK gains more than its threads cost the next routine


def cholesky_root(gram: Floats, lift: float) -> tuple[Floats, float]:
    """The upper factor of a matrix whose diagonal is raised by that share, and the least share of a
    diagonal value that is left as its pivot. That is 0 if the factor is of no use."""
    if len(gram) <= _LARGEST_OWN:
        root = np.zeros(gram.shape)
        return root, _factor(np.ascontiguousarray(gram), lift, root)
    diagonal = np.where(held := gram.diagonal() > 0, gram.diagonal(), 1.0)
    np.fill_diagonal(lifted := gram.copy(), diagonal * (1 + lift))
    try:
        lower = np.linalg.cholesky(lifted)
    except np.linalg.LinAlgError:
        return lifted, 0.0
    least = float((lower.diagonal() ** 2 / diagonal).min()) if lift or held.all() else 0.0
    return np.multiply(lower.T, held, order="C"), least


@compiled
def _factor(gram: Floats, lift: float, root: Floats) -> float:
    least = 1.0
    for i in range(len(gram)):
        row, given = root[i, i:], gram[i, i:]
        if lift and not given[0]:
            continue
        for j in range(row.size):
            row[j] = given[j]
        row[0] *= 1 + lift
        _subtract_rows(root[:i], i, root[:i, i], row)
        if not row[0] > 0:
            return 0.0
        least, scale = min(least, row[0] / given[0]), 1 / np.sqrt(row[0])
        for j in range(row.size):
            row[j] *= scale
    return least


@compiled
def _subtract_rows(A: Floats, left: int, factors: Floats, out: Floats) -> None:
    """Subtract those multiples of the rows of `A[:, left:]`, four to a pass over `out`."""
    whole = len(A) // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = A[k, left:], A[k + 1, left:], A[k + 2, left:], A[k + 3, left:]
        p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for j in range(out.size):
            out[j] = out[j] - p * a[j] - q * b[j] - r * c[j] - s * d[j]
    for k in range(whole, len(A)):
        add_scaled(A[k, left:], -factors[k], out)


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
            _subtract_rows(inverse[k : k + 16], k, root[i, k:], row[k:])
        for j in range(i, size):
            row[j] /= root[i, i]
            squares[j] += root[i, j] ** 2
        logarithm += 2 * np.log(abs(root[i, i]))
    for i in range(size):
        total += dot(inverse[i], inverse[i]) * squares[i] if squares[i] > least[i] ** 2 else np.inf
    return np.sqrt(total), logarithm
