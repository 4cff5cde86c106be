"""Two ways to find a Newton step that keeps a model's tie: from the Hessian, or from products."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from core.numerics.arrays import Floats, Indices, Mask, NonFiniteError
from core.numerics.jit import compiled
from core.numerics.linear.design import BIAS, LEVEL, Design
from core.numerics.products import add_scaled, dot

SMALL_SYSTEM = 64
"""Up to this size, a call of LAPACK costs more than its speed saves."""


class Hessian:
    """A loss's Hessian. With one output it is updated by the rows whose curvature has changed."""

    def __init__(self, design: Design) -> None:
        self._design, self._curvature = design, np.zeros(design.rows)
        self._matrix, self._peak = np.zeros((design.width + 2,) * 2), np.zeros(design.width + 2)

    def at(self, curvature: Floats) -> Floats:
        """The matrix over all outputs' models, laid end to end. It is good until the next call."""
        outputs, size = curvature.shape[1], self._design.width + 2
        if outputs == 1:
            return self._updated(curvature.ravel())
        whole = np.zeros((outputs, size, outputs, size))
        rows, roots = np.empty(len(curvature), np.intp), np.empty(curvature.shape[::-1])
        shared = np.zeros((outputs, outputs), bool)
        count, held = _find_roots(curvature, rows, roots, shared)
        rows, roots = rows[:count], roots[:, :count]
        if 2 * held > roots.size and self._design.suits_joint_gram(outputs):
            whole[:, :BIAS, :, :BIAS] -= self._design.joint_gram(roots.T, rows)
        else:
            for a, b in zip(*shared.nonzero(), strict=True):
                block = self._design.gram(roots[a] * roots[b], rows)
                whole[a, :BIAS, b, :BIAS] = whole[b, :BIAS, a, :BIAS] = -block
        for m in range(outputs):  # found from the rest, as a difference it would cancel
            whole[m, :, m] = 0
            whole[m, :, m] = -whole[m].sum(axis=1)
        return whole.reshape(outputs * size, -1)

    def _updated(self, curvature: Floats) -> Floats:
        change = np.empty_like(curvature)
        changed, held = note_changes(curvature, self._curvature, change)
        if not changed:
            return self._matrix
        if changed >= held or not _absorb(self._design.gram(change), self._peak, self._matrix):
            self._matrix[:], self._peak[:] = 0, 0
            _absorb(self._design.gram(curvature), self._peak, self._matrix)
        return self._matrix


def solve_tied(
    matrix: Floats, ridge: Floats, gradient: Floats, tie: Floats
) -> tuple[Floats, float]:
    """The step to a quadratic's minimum that keeps each output's tie, and the last's multiplier.

    The quadratic's Hessian is the matrix, with `ridge` added to the diagonal of each output.
    """
    size = gradient.size + gradient.size // tie.size
    system, right, scale = np.zeros((size, size)), np.zeros(size), np.empty(size)
    if not math.isfinite(along := pose_system(matrix, ridge, gradient, tie, system, right, scale)):
        raise NonFiniteError
    if size <= SMALL_SYSTEM:
        eliminate(system, right)
    solved = (right if size <= SMALL_SYSTEM else np.linalg.solve(system, right)) * scale
    return solved[: gradient.size], solved[-1] - along


def conjugate_gradients(
    design: Design,
    curvature: Floats,
    penalty: Floats,
    gradient: Floats,
    accuracy: float,
    most: float,
) -> tuple[Floats, int]:
    """The Newton step, to a residual of `accuracy` times the gradient, and the products taken.

    The tie is kept by projection, as in Gould, Hribar and Nocedal (2001).
    """
    # A full diagonal scaling spreads the eigenvalues that the penalty alone would leave at 1.
    diagonal = design.gather(curvature, squared=True)
    diagonal[:, :LEVEL] *= 0.01
    inverse = 1 / np.maximum(diagonal + penalty, 1e-3)
    tied = np.flatnonzero(design.tie)

    def descent(residual: Floats) -> Floats:
        for _ in range(1 + design.is_centred):  # again, for what rounding leaves of an offset
            _project(tied, design.tie, inverse, residual)
        return inverse * residual

    def product(direction: Floats) -> Floats:
        bent = design.curve(curvature, direction)
        bent += penalty * direction
        return bent

    step, residual = np.zeros_like(gradient), -gradient
    sizes = conjugate_steps(product, descent, step, residual)
    size = first = next(sizes)
    gradient[:] = -residual  # as in `pose_system`
    if not math.isfinite(first + diagonal.sum()):
        raise NonFiniteError
    products = 0
    while size > accuracy**2 * first and products < min(2 * gradient.size + 10, most):
        products, size = products + 1, next(sizes)
    return step, products


def conjugate_steps(
    product: Callable[[Floats], Floats],
    descent: Callable[[Floats], Floats],
    solution: Floats,
    residual: Floats,
) -> Iterator[float]:
    """Improves both arrays in place. Before each product it gives the residual's squared length in
    the metric of `descent`, the preconditioner."""
    direction = descent(residual)
    size = dot(residual.ravel(), direction.ravel())
    while True:
        yield size
        bent = product(direction)
        length = size / dot(bent.ravel(), direction.ravel())
        add_scaled(direction.ravel(), length, solution.ravel())
        add_scaled(bent.ravel(), -length, residual.ravel())
        scaled = descent(residual)
        size, before = dot(residual.ravel(), scaled.ravel()), size
        add_scaled(direction.ravel(), size / before, scaled.ravel())
        direction = scaled


@compiled
def _find_roots(curvature: Floats, rows: Indices, roots: Floats, shared: Mask) -> tuple[int, int]:
    """List the rows with curvature, and theirs over the root of its sum; mark each pair of outputs
    in which one row has some. Returns the counts of those rows, and of the values above 0."""
    count, held, outputs, has_all = 0, 0, len(roots), False
    for i in range(len(curvature)):
        bends, total, own = curvature[i], 0.0, 0
        for m in range(outputs):
            total, own = total + bends[m], own + (bends[m] != 0)
        rows[count], factor = i, 1 / np.sqrt(total)
        for m in range(outputs):
            roots[m, count] = bends[m] * factor
            for other in range(m + 1, outputs if bends[m] and not has_all else 0):
                shared[m, other] |= bends[other] != 0
        count, held, has_all = count + (own > 0), held + own, has_all or own == outputs
    return count, held


@compiled
def _project(tied: Indices, tie: Floats, metric: Floats, residual: Floats) -> None:
    for m in range(len(residual)):
        along = squares = 0.0
        for j in tied:
            along += metric[m, j] * tie[j] * residual[m, j]
            squares += metric[m, j] * tie[j] ** 2
        for j in tied:
            residual[m, j] -= along / squares * tie[j]


@compiled
def note_changes(new: Floats, old: Floats, change: Floats) -> tuple[int, int]:
    """Set `change` and bring `old` up to date; return how many changed, and how many are not 0."""
    changed = held = 0
    for i in range(new.size):
        change[i], old[i] = new[i] - old[i], new[i]
        changed, held = changed + (change[i] != 0), held + (new[i] != 0)
    return changed, held


@compiled
def _absorb(change: Floats, peak: Floats, matrix: Floats) -> bool:
    """Whether the sum is sound: taking a far row out leaves rounding that can swamp the rest."""
    sound = True
    for i in range(len(change)):
        add_scaled(change[i], 1.0, matrix[i, :BIAS])
        peak[i] = max(peak[i], matrix[i, i])
        sound &= peak[i] <= 1e8 * matrix[i, i]
    return sound


@compiled
def pose_system(
    matrix: Floats,
    ridge: Floats,
    gradient: Floats,
    tie: Floats,
    system: Floats,
    right: Floats,
    scale: Floats,
) -> float:
    """The conditions for the minimum, scaled so that no unit matters.

    The gradient loses its part along the tie, which does not vanish at the minimum and would leave
    its rounding in the step. Returns the last output's multiple of the tie, or NaN on overflow.
    """
    size, along, poison = gradient.size, 0.0, 0.0
    for i in range(size):
        diagonal = matrix[i, i] + ridge[i % tie.size]
        scale[i] = 1 / np.sqrt(diagonal) if diagonal > 0 else 1.0
        poison += 0.0 * (diagonal + gradient[i])
    for i in range(size):
        for j in range(size):
            system[i, j] = matrix[i, j] * scale[i] * scale[j]
        # Columns that repeat leave the matrix singular but for rounding, hence the 1e-14.
        system[i, i] += ridge[i % tie.size] * scale[i] ** 2 + 1e-14
    for row in range(size, len(system)):
        first, squares, along = (row - size) * tie.size, 0.0, 0.0
        for j in range(tie.size):
            squares += (tie[j] * scale[first + j]) ** 2
            along += tie[j] * scale[first + j] ** 2 * gradient[first + j]
        scale[row], along = 1 / np.sqrt(squares), along / squares
        for j in range(tie.size):
            i = first + j
            system[row, i] = system[i, row] = tie[j] * scale[i] * scale[row]
            gradient[i] -= along * tie[j]
            right[i] = -gradient[i] * scale[i]
    return along + poison


@compiled
def eliminate(system: Floats, right: Floats) -> None:
    """Turn `right` into the solution, by Gaussian elimination with partial pivoting."""
    size = right.size
    for k in range(size):
        pivot = k
        for i in range(k + 1, size):
            pivot = i if abs(system[i, k]) > abs(system[pivot, k]) else pivot
        for j in range(k, size if pivot != k else k):
            system[k, j], system[pivot, j] = system[pivot, j], system[k, j]
        right[k], right[pivot] = right[pivot], right[k]
        for i in range(k + 1, size):
            factor = -system[i, k] / system[k, k]
            add_scaled(system[k, k + 1 :], factor, system[i, k + 1 :])
            right[i] += factor * right[k]
    for k in range(size - 1, -1, -1):
        right[k] = (right[k] - dot(system[k, k + 1 :], right[k + 1 :])) / system[k, k]
