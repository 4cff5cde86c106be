"""Ridge regression in the dual: minimise  sum of w (y - Kc - b)^2 + alpha c'Kc  for each y."""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats
from core.numerics.triangles import cholesky_in_place, solve_by_root

_EPSILON = float(np.finfo(float).eps)


class RidgeSolution(NamedTuple):
    """A column, or an item, for each target. A prediction is `K @ dual + intercept`."""

    dual: Floats
    intercept: Floats
    singular: bool = False
    """Whether the system had no one solution, so that this is the shortest."""
    primal: Floats | None = None
    """With the linear kernel, `X.T @ dual`, found without that product's cancellation."""


def by_factoring(
    upper: Floats, Y: Floats, alpha: float, weights: Floats, with_intercept: bool, definite: bool
) -> RidgeSolution | None:
    """From the upper triangle of K, which it overwrites.

    None if the system is near singular or, where it is taken to be `definite`, is not.
    """
    np.fill_diagonal(upper, upper.diagonal() + np.minimum(alpha / weights, 1e300))
    # A free intercept makes the weights add up to 0, which takes one more right-hand side.
    level = weights @ Y / weights.sum() * with_intercept
    sides = np.column_stack((Y - level, np.ones(len(Y)))) if with_intercept else Y
    solved = (_solve_definite if definite else _solve_symmetric)(upper.T, sides)
    if solved is None or not with_intercept:
        return None if solved is None else RidgeSolution(solved, level)
    extra = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()
    return RidgeSolution(solved[:, :-1] - solved[:, -1:] * extra, level + extra)


def _solve_definite(lower: Floats, sides: Floats) -> Floats | None:
    root = cholesky_in_place(lower.T, 16 * len(lower) * _EPSILON)
    return None if root is None else solve_by_root(root, sides)


def _solve_symmetric(lower: Floats, sides: Floats) -> Floats | None:
    from scipy.linalg import lapack

    norm = 2 * max(float(np.abs(lower[j:, j]).sum()) for j in range(len(lower)))
    factor, pivots, failed = lapack.dsytrf(lower, lower=1, lwork=64 * len(lower), overwrite_a=1)
    if failed or not lapack.dsycon(factor, pivots, norm, lower=1)[0] > 1e-13:
        return None
    return np.asarray(lapack.dsytrs(factor, pivots, sides, lower=1)[0])


def by_eigenvalues(
    upper: Floats, Y: Floats, alphas: Floats, weights: Floats, with_intercept: bool
) -> RidgeSolution:
    """From the upper triangle of any symmetric K, which it overwrites."""
    from scipy.linalg import eigh

    K, roots = upper, np.sqrt(weights)[:, np.newaxis]
    for i in range(len(K)):
        K[i, :i] = K[:i, i]
    share = weights / weights.sum() * with_intercept
    means, level = K @ share, share @ Y
    noise = max(K.max(), -K.min()) * weights.max()
    K -= means
    K -= (means - share @ means)[:, np.newaxis]
    K *= roots
    K *= roots.T
    values, vectors = eigh(K.T, overwrite_a=True, check_finite=False, driver="evd")
    shifted = values[:, np.newaxis] + alphas
    kept = np.abs(shifted) > _EPSILON * (8 * np.abs(values).max() + len(K) * noise)
    parts = vectors.T @ (roots * (Y - level))
    dual = roots * (vectors @ np.divide(parts, shifted, out=np.zeros_like(parts), where=kept))
    dual -= np.outer(share, dual.sum(axis=0))
    return RidgeSolution(dual, level - means @ dual, (~kept).sum(axis=0).max() > with_intercept)


def by_rows(
    X: Floats, Y: Floats, alphas: Floats, weights: Floats, with_intercept: bool
) -> RidgeSolution:
    """For the linear kernel, from the singular values of X: nothing is squared, and K not made."""
    roots, share = np.sqrt(weights)[:, np.newaxis], weights / weights.sum() * with_intercept
    origin = X[0] * with_intercept
    X = X - origin
    centre, level = share @ X, share @ Y
    X -= centre
    X *= roots
    targets = roots * (Y - level)
    left, values, right = np.linalg.svd(X, full_matrices=False)
    kept = values > _EPSILON * 4 * len(X) ** 0.5 * values[0]
    left, values, right = left[:, kept], values[kept, np.newaxis], right[kept]
    parts = left.T @ targets
    inside = parts / (values**2 + alphas)
    outside = (targets - left @ parts) / np.where(alphas > 0, alphas, np.inf)
    primal = right.T @ (values * inside)
    singular = not alphas.all() and len(values) + with_intercept < len(X)
    dual = roots * (left @ inside + outside)
    return RidgeSolution(dual, level - (origin + centre) @ primal, singular, primal)
