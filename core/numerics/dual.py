"""The dual problem of the kernel SVMs, solved by decomposition.

    minimise  x'Kx / 2 + p'x   subject to  lower <= x <= upper  and a fixed sum of x

The variables are signed (a label times its multiplier), so the solver knows no labels, and a
machine is a choice of `p`, of the bounds and of the row behind each variable. Each round solves a
working set exactly enough and then updates the whole gradient in one tiled product, after
Joachims, "Making large-scale SVM learning practical" (1999).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats, Indices, NonFiniteError
from core.numerics.jit import compiled
from core.numerics.kernels.gram import Block, Gram
from core.numerics.newton import follow_valley
from core.numerics.smo import minimise_block

WHOLE_SIZE = 2048
"""A problem up to this size is solved as one block, on one thread."""
_WORKING_SET = 512
_PATIENCE = 30  # steps for each variable, beyond which a problem counts as badly conditioned
_STEPS_PER_CALL = 200_000  # compiled code cannot be interrupted, so it returns this often


class DualSolution(NamedTuple):
    """The decision function is `K @ x + intercept`."""

    x: Floats
    intercept: float
    steps: int
    converged: bool


class _Variables(NamedTuple):
    x: Floats
    gradient: Floats
    lower: Floats
    upper: Floats

    def take(self, chosen: Indices) -> "_Variables":
        return _Variables(*(values[chosen] for values in self))


@dataclass(frozen=True)
class SolverOptions:
    """When to stop, and what the solver may use on the way."""

    tol: float
    """Stop once no pair of variables violates optimality by more."""
    max_steps: float
    memory: float
    """Bytes for kernel values."""
    shrinking: bool


def solve_dual(
    gram: Gram,
    rows: Indices,
    p: Floats,
    lower: Floats,
    upper: Floats,
    options: SolverOptions,
    report: Callable[[float], None],
) -> DualSolution:
    """Solve from x = 0, where variable `i` stands for row `rows[i]` of the kernel matrix."""
    variables = _Variables(np.zeros(p.size), p.copy(), lower, upper)
    solver = _Solver(options, p.size, report)
    solver.descend(gram.take(rows, solver.cache_bytes), variables, options.tol)
    rising, falling, intercept = survey(*variables)
    if not math.isfinite(intercept):
        raise NonFiniteError
    return DualSolution(variables.x, intercept, solver.steps, falling - rising <= options.tol)


class _Solver:
    def __init__(self, options: SolverOptions, size: int, report: Callable[[float], None]) -> None:
        self._options, self._report = options, report
        self._largest_block = max(math.isqrt(int(options.memory / 16)), 8)
        self._working_size = min(_WORKING_SET, self._largest_block)
        self.cache_bytes = max(options.memory - 8 * self._working_size**2, 0)
        self.steps = 0
        self._first_gap = 0.0
        self._patience = _PATIENCE * size
        self._credit = 0.0  # nanoseconds that Newton steps may take: a share of the time in SMO

    def descend(self, gram: Gram, variables: _Variables, tol: float) -> None:
        """Work until the gap is within `tol`, the steps run out, or rounding stops all progress."""
        x, gradient, lower, upper = variables
        if x.size <= min(WHOLE_SIZE, self._largest_block):
            self._solve_block(gram.block(np.arange(x.size)), variables, tol)
            return
        kept = np.empty(0, np.intp)
        rent = 0.0
        while self.steps < self._options.max_steps:
            rising, falling, intercept = survey(*variables)
            gap = falling - rising
            if gap <= tol or not math.isfinite(intercept):
                return
            self._note(gap)
            can_rise, can_fall = x < upper, x > lower
            active = np.flatnonzero(
                (can_rise & (gradient <= falling)) | (can_fall & (gradient >= rising))
            )
            # Setting the settled variables aside means computing the free ones' columns afresh,
            # so it waits until a few times that cost has been spent without.
            price = 4 * gram.cost * np.count_nonzero(can_rise & can_fall)
            if self._options.shrinking and 2 * active.size < x.size and rent > price:
                chosen, part, rent = active, variables.take(active), 0.0
                memory = gram.spare(8.0 * active.size**2)
                self.descend(gram.take(chosen, memory), part, max(tol, gap / 100))
            else:
                fresh = _most_violating(variables, active, kept, self._working_size - kept.size)
                chosen = np.concatenate((kept, fresh))
                part = variables.take(chosen)
                self._solve_block(gram.block(chosen), part, max(tol, gap / 5))
                kept = _worth_keeping(part, chosen, self._working_size // 2)
            moved = np.flatnonzero(part.x != x[chosen])
            if not moved.size:
                return
            change = part.x[moved] - x[chosen[moved]]
            x[chosen] = part.x
            rent += gram.add_columns(chosen[moved], change, (x > lower) & (x < upper), gradient)

    def _solve_block(self, block: Block, variables: _Variables, tol: float) -> None:
        size = variables.x.size
        while True:
            batch = min(max(self._patience - self.steps, 2 * size), _STEPS_PER_CALL)
            steps, gap = minimise_block(
                block, *variables, tol, int(min(batch, self._options.max_steps - self.steps))
            )
            self.steps += steps
            if self.steps >= self._patience and gap > self._options.tol:
                self._credit += 2 * steps * (size + 100)
                self._credit -= follow_valley(block, *variables, self._credit)
            if steps < batch:
                return
            self._note(gap)

    def _note(self, gap: float) -> None:
        """Report how far the gap has fallen towards the tolerance, on a log scale."""
        tol = self._options.tol
        self._first_gap = max(self._first_gap, gap)
        if gap > tol:
            self._report(1 - math.log(gap / tol) / math.log(self._first_gap / tol))


def _most_violating(variables: _Variables, active: Indices, kept: Indices, count: int) -> Indices:
    """Up to `count` active variables outside `kept`: half best raised, half best lowered."""
    x, gradient, lower, upper = variables
    open_ = np.ones(x.size, bool)
    open_[kept] = False
    picks: list[Indices] = []
    for sign, movable in ((1, x < upper), (-1, x > lower)):
        candidates = active[(open_ & movable)[active]]
        wanted = count // 2 if sign == 1 else count - picks[0].size
        if candidates.size > wanted:
            candidates = candidates[np.argpartition(sign * gradient[candidates], wanted)[:wanted]]
        open_[candidates] = False
        picks.append(candidates)
    return np.concatenate(picks)


def _worth_keeping(part: _Variables, chosen: Indices, count: int) -> Indices:
    """The variables to carry into the next round: the newest, those off their bounds first."""
    free = (part.x > part.lower) & (part.x < part.upper)
    return np.concatenate((chosen[~free], chosen[free]))[-count:]


@compiled
def survey(x: Floats, gradient: Floats, lower: Floats, upper: Floats) -> tuple[float, float, float]:
    """The least gradient that can rise, the greatest that can fall, and the intercept.

    The intercept is NaN if the gradient has overflowed anywhere.
    """
    rising, falling = np.inf, -np.inf
    free, free_total, poison = 0, 0.0, 0.0
    for i in range(x.size):
        g, can_rise, can_fall = gradient[i], x[i] < upper[i], x[i] > lower[i]
        rising = min(rising, g if can_rise else np.inf)
        falling = max(falling, g if can_fall else -np.inf)
        free += can_rise & can_fall
        free_total += g if can_rise & can_fall else 0.0
        poison += g * 0.0
    return rising, falling, poison - (free_total / free if free else (rising + falling) / 2)
