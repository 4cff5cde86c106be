"""Minimises half the squared error, plus `l1` times the weights' sizes and half `l2` times their
squares.

Coordinate descent runs on the columns that have a weight or ask for one. Correlated columns make
that crawl, so between runs a step goes to the exact solution for the present signs.
"""

import math
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats, Indices, Matrix, to_dense
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.linear.design import Lines, add_line, line_dot, squared_lengths
from core.numerics.linear.solutions import Stop
from core.numerics.products import dot, product
from core.numerics.scatter import row_products
from core.numerics.threads import map_ranges
from core.numerics.triangles import cholesky_root, solve_by_root

_SWEEPS, _SOON, _FEW = 12, 4, 32
_MOST_HELD = 2000


class Penalty(NamedTuple):
    """The prices, and whether weights must stay at 0 or above."""

    l1: float
    l2: float
    positive: bool


class ElasticSolution(NamedTuple):
    """`gap` bounds how far the objective is above its least."""

    weights: Floats
    gap: float
    sweeps: int
    converged: bool


class ElasticNetSolver:
    """Holds the columns as the rows of a matrix. A sparse one is not centred: its column `j` stands
    for itself less `offsets[j]` times a unit vector, which is orthogonal to that and the target."""

    def __init__(self, columns: Matrix, offsets: Floats, penalty: Penalty) -> None:
        self._columns, self._offsets, self._penalty = columns, offsets, penalty
        self._lines = Lines.of(columns)
        self._squares = np.maximum(squared_lengths(self._lines) - offsets**2, 0)
        require_finite(self._squares)
        self._scales = np.where(self._squares > 0, np.sqrt(self._squares + penalty.l2), np.inf)

    def solve(self, target: Floats, stop: Stop) -> ElasticSolution:
        """Stop when the gap, and each column's violation, are within `tol` of the target's size."""
        weights, errors = np.zeros(self._offsets.size), target.copy()
        size, sweeps, spent, done = dot(target, target), 0, 0.0, _SWEEPS
        wanted, excess = stop.tol * size**0.5 / 10, np.empty(weights.size)
        while True:
            slopes = self._slopes(np.arange(weights.size), weights, errors)
            spread = dot(errors, errors) - dot(self._offsets, weights) ** 2
            gap = _gap(self._penalty, self._scales, weights, slopes, spread)
            worst = _violations(self._penalty, self._scales, weights, slopes, excess)
            converged = worst <= 1e-15 * size**0.5 or (worst <= wanted and gap <= stop.tol * size)
            if converged or sweeps >= stop.max_steps:
                return ElasticSolution(weights, gap, sweeps, converged)
            stop.note(worst / size**0.5, stop.tol)
            held = weights.nonzero()[0]
            excess[held] = np.inf
            room = 2 * held.size + max(_FEW, weights.size // 8 * (weights.size < errors.size))
            # Taking all saves rounds if they are few, or if most ask and they hardly interfere.
            most_ask = 2 * np.count_nonzero(excess) > weights.size
            is_crowded = most_ask and done <= _SOON and weights.size < errors.size
            if weights.size <= _FEW or is_crowded:
                excess, room = excess + (self._squares > 0), weights.size
            asking = int(np.count_nonzero(excess))
            # While columns wait their turn, the others need not be exact.
            count, aim = min(room, asking), worst / 10 if room < asking else min(wanted, worst / 10)
            chosen = (
                np.sort(np.argpartition(-excess, count - 1)[:count])
                if count < asking
                else excess.nonzero()[0]
            )
            done, move, pace = _descend(
                self._lines,
                chosen,
                self._offsets,
                self._squares,
                self._penalty,
                (aim, min(_SWEEPS, stop.max_steps - sweeps)),
                weights,
                errors,
            )
            each = self._columns.size / weights.size
            sweeps, spent = sweeps + done, spent + 1e5 + each * (done * count + weights.size)
            held = weights.nonzero()[0]
            cost = held.size**2 * (each + held.size / 3) / 20
            left = math.log(wanted / move) / math.log(pace) if wanted and 0 < pace < 1 else math.inf
            worth = min(spent, left * each * count) if done == _SWEEPS else 0
            if 0 < held.size <= _MOST_HELD and cost < max(worth, 1e4):
                self._step_exactly(held, weights, errors)
                spent = 0.0

    def _slopes(self, columns: Indices, weights: Floats, errors: Floats) -> Floats:
        """Minus the derivative of the smooth part."""
        out, cost = np.empty(columns.size), self._columns.size * columns.size / weights.size
        shift, state = dot(self._offsets, weights), (self._offsets, weights, errors)
        map_ranges(
            lambda a, b: _slopes(self._lines, columns[a:b], state, shift, self._penalty, out[a:b]),
            out.size,
            cost,
        )
        return out

    def _step_exactly(self, held: Indices, weights: Floats, errors: Floats) -> None:
        """Go towards the solution for these signs. A weight that reaches 0 stays there."""
        part, offsets, scales = self._columns[held], self._offsets[held], self._scales[held]
        gram = row_products(part) if isinstance(part, np.ndarray) else to_dense(part @ part.T)
        gram = (gram - offsets[:, None] * offsets) / (scales[:, None] * scales)
        gram.flat[:: held.size + 1] = 1 + 1e-13
        start = weights[held] * scales
        pull = (self._slopes(held, weights, errors) - self._penalty.l1 * np.sign(start)) / scales
        own = start.copy()
        for _ in range(min(3 + 2000 // held.size, held.size)):
            free = own.nonzero()[0]
            system = gram if free.size == held.size else gram.take(free, 0).take(free, 1)
            if (root := cholesky_root(system, 1e-10)) is None:
                step = np.linalg.solve(system, pull[free])
            else:
                step = solve_by_root(root, pull[free, np.newaxis])[:, 0]
            lengths = np.full(free.size, np.inf)
            np.divide(-own[free], step, out=lengths, where=own[free] * step < 0)
            length = min(lengths.min(), 1.0)
            own[free] = np.where(lengths <= length, 0.0, own[free] + length * step)
            pull[free] *= 1 - length
            if length == 1 or not own.any():
                break
        errors -= product(part.T, ((own - start) / scales)[:, np.newaxis])[:, 0]
        weights[held] = own / scales


@compiled
def _slopes(
    lines: Lines,
    columns: Indices,
    state: tuple[Floats, Floats, Floats],
    shift: float,
    penalty: Penalty,
    out: Floats,
) -> None:
    offsets, weights, errors = state
    for k in range(columns.size):
        j = columns[k]
        out[k] = line_dot(lines, j, errors) + offsets[j] * shift - penalty.l2 * weights[j]


@compiled
def _pull(penalty: Penalty, slope: float) -> float:
    """How hard a slope draws a weight away from 0."""
    return slope if penalty.positive else abs(slope)


@compiled
def _violations(
    penalty: Penalty, scales: Floats, weights: Floats, slopes: Floats, out: Floats
) -> float:
    """Set each column's violation of optimality, and return the worst."""
    worst = 0.0
    for j in range(out.size):
        held = abs(slopes[j] - (penalty.l1 if weights[j] > 0 else -penalty.l1))
        idle = max(_pull(penalty, slopes[j]) - penalty.l1, 0.0)
        out[j] = (held if weights[j] else idle) / scales[j]
        worst = max(worst, out[j])
    return worst


@compiled
def _gap(penalty: Penalty, scales: Floats, weights: Floats, slopes: Floats, spread: float) -> float:
    """The smaller of two duality gaps: from the errors made feasible, and as they are.

    `spread` is the errors' squared length.
    """
    l1, l2, _ = penalty
    price = steepest = beyond = 0.0
    for j in range(weights.size):
        price += l1 * abs(weights[j])
        steepest = max(steepest, _pull(penalty, slopes[j]) if scales[j] < np.inf else 0.0)
        beyond += max(_pull(penalty, slopes[j] + l2 * weights[j]) - l1, 0.0) ** 2
    share, along = l1 / steepest if steepest > l1 else 1.0, dot(slopes, weights)
    ridge = l2 * dot(weights, weights)
    gap = (1 - share) ** 2 * (spread + ridge) / 2 + price - share * along
    if l2:
        gap = min(gap, price - ridge / 2 - along + beyond / l2 / 2)
    return max(gap, 0.0) if l1 or l2 else 0.0


@compiled
def _descend(
    lines: Lines,
    chosen: Indices,
    offsets: Floats,
    squares: Floats,
    penalty: Penalty,
    stop: tuple[float, int],
    weights: Floats,
    errors: Floats,
) -> tuple[int, float, float]:
    """Sweep until no move passes `stop[0]`, or `stop[1]` times. Returns how often, the last sweep's
    largest move, and that as a share of the one before."""
    shift, sweeps, largest, before = 0.0, 0, np.inf, np.inf
    for j in chosen:
        shift += offsets[j] * weights[j]
    while sweeps < stop[1] and largest > stop[0] ** 2:
        sweeps, largest, before = sweeps + 1, 0.0, largest
        for j in chosen:
            pull = line_dot(lines, j, errors) + offsets[j] * shift + squares[j] * weights[j]
            beyond = max(_pull(penalty, pull) - penalty.l1, 0.0)
            weight = (beyond if pull > 0 else 0.0 - beyond) / (squares[j] + penalty.l2)
            move = weight - weights[j]
            if move:
                add_line(lines, j, -move, errors)
                weights[j], shift = weight, shift + offsets[j] * move
                largest = max(largest, move * move * (squares[j] + penalty.l2))
    return sweeps, np.sqrt(largest), np.sqrt(largest / before)
