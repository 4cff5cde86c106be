"""A kernel as `fit` settles it: its name or function, gamma, coef0 and degree."""

from collections.abc import Callable
from typing import Any

import numpy as np

from core.base.errors import InputError
from core.base.inputs import require_square
from core.base.targets import Weights
from core.numerics.arrays import Array, Floats, Matrix, to_dense
from core.numerics.finite import require_finite
from core.numerics.kernels.tiles import CHI2, KINDS, Kernel
from core.numerics.statistics import class_statistics


def compiled_kernel(kernel: Any) -> Kernel | None:
    """A settled kernel as the tile routine takes it, or None if the caller computes it."""
    name, gamma, coef0, degree = kernel
    if name == "additive_chi2":
        return Kernel(CHI2, logarithm=True)
    if not isinstance(name, str) or name not in KINDS:
        return None
    return Kernel(KINDS[name], gamma, coef0, float(degree))


def scaled_gamma(X: Matrix, weights: Weights) -> float:
    """What `gamma="scale"` stands for: 1 over the columns and the variance of all cells."""
    columns = class_statistics(X, weights=weights)
    means = columns.mean[0]
    with np.errstate(over="ignore", invalid="ignore"):
        means -= means[0]
        means -= means.sum() / means.size
        variance = float((columns.variance[0] + means * means).sum()) / means.size
    gamma = float(1 / X.shape[1] / variance) if variance else 1.0
    require_finite(np.array([variance, gamma]))
    return gamma


def call_kernel(function: Callable[..., Any], A: Matrix, B: Matrix) -> Floats:
    """A caller's kernel function, with its result checked."""
    values = np.ascontiguousarray(to_dense(function(A, B)), np.float64)
    if values.shape != (wanted := (A.shape[0], B.shape[0])):
        raise InputError(f"The kernel function returned the shape {values.shape}, not {wanted}.")
    if not np.isfinite(values).all():
        raise InputError("The kernel function returned NaN or an infinity.")
    return values


def check_kernel_matrix(matrix: Array) -> Floats:
    """A caller's kernel matrix of the training rows, as doubles."""
    require_square(matrix)
    matrix = np.ascontiguousarray(matrix, np.float64)
    # A solver can cycle for ever on an asymmetric matrix. One probe finds that in two passes.
    probe = np.random.default_rng(0).random(len(matrix))
    left, right = probe @ matrix, matrix @ probe
    if np.abs(left - right).max() > 1e-4 * (np.abs(left).max() + np.abs(matrix.diagonal()).max()):
        raise InputError("A precomputed kernel must be symmetric.")
    return matrix
