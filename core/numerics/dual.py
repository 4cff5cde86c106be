"""Solves the dual problem of the kernel SVMs by decomposition.

Each round solves a working set exactly enough and then updates the whole gradient in one tiled
product, after Joachims, "Making large-scale SVM learning practical" (1999).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats, Indices, Mask, NonFiniteError
from core.numerics.kernels.gram import Block, Gram
from core.numerics.margins import Variables, assess, pour, survey, tolerance_at
from core.numerics.newton import follow_valley
from core.numerics.smo import minimise_block

WHOLE_SIZE = 2048
"""A problem up to this size is solved as one block, on one thread."""
_WORKING_SET = 512
_PATIENCE = 30  # steps for each variable, beyond which a problem counts as badly conditioned
_STEPS_PER_CALL = 200_000  # compiled code cannot be interrupted, so it returns this often
_SAMPLED = 8  # a start is guessed from one row in this many


class Problem(NamedTuple):
    """The problem of `margins`; variable `i` stands for row `rows[i]` of the kernel matrix."""

    rows: Indices
    p: Floats
    lower: Floats
    upper: Floats
    split: int
    mass: float = 0.0
    """The sum of the first group. That of the second is its negative."""
    unit_margin: bool = False
    """Whether the solution is scaled to a margin of 1, so that `tol` is relative to the margin."""


class DualSolution(NamedTuple):
    """The decision function is `K @ x + intercept`."""

    x: Floats
    intercept: float
    steps: int
    converged: bool
    shortfall: float = 0.0
    """With one group, the most by which a variable that could rise scores below the intercept."""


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
    gram: Gram, problem: Problem, options: SolverOptions, report: Callable[[float], None]
) -> DualSolution:
    """The solution, as near as the options ask."""
    rows, p, lower, upper, split, mass, unit_margin = problem
    variables = Variables(np.zeros(p.size), p.copy(), lower, upper, split)
    x, solver = variables.x, _Solver(options, p.size, report)
    order = _likely_order(gram, problem, options) if mass else None
    gram = gram.take(rows, solver.cache_bytes)
    if order is not None:
        pour(mass, order, variables)
        held = np.flatnonzero(x)
        gram.add_columns(held, x[held], np.zeros(x.size, bool), variables.gradient)

    first_gap = assess(variables)[0]
    tol = solver.solve(gram, variables, first_gap)
    gap, intercept, margin = assess(variables)
    if not math.isfinite(intercept):
        raise NonFiniteError
    if not unit_margin:
        shortfall = max(-intercept - survey(variables, 0, split)[0], 0.0)
        return DualSolution(x, intercept, solver.steps, gap <= tol, shortfall)

    # Where classes overlap by more than the mass, there is no margin, so the search has an end.
    solver.max_steps = min(solver.max_steps, 20 * solver.steps + 20 * x.size + 100_000)
    while tolerance_at(options.tol, margin, variables) < gap <= tol:
        if max(margin, gap) < 1e-10 * first_gap:
            break
        tol = min(solver.solve(gram, variables, max(margin, gap) * 0.99), gap * 0.99)
        gap, intercept, margin = assess(variables)
    found = gap <= tolerance_at(options.tol, margin, variables) and margin > max(gap, 0)
    scale = margin if found else max(abs(margin), gap) or 1.0
    return DualSolution(x / scale, intercept / scale, solver.steps, found)


def _likely_order(gram: Gram, problem: Problem, options: SolverOptions) -> Indices:
    """The variables, those first that the solution of a sample suggests are at their far bound.

    Each one that starts on the wrong side costs a column to take out and another to put in.
    """
    rows, p, lower, upper, split, mass, _ = problem
    if p.size <= WHOLE_SIZE:
        return np.arange(p.size)
    drawn = np.random.default_rng(p.size).random(rows.max() + 1) * _SAMPLED < 1
    sample = np.flatnonzero(drawn[rows])
    room, first = upper - lower, int(np.searchsorted(sample, split))
    sizes = [(room[:split].sum(), room[sample[:first]].sum())]
    sizes += [(room[split:].sum(), room[sample[first:]].sum())] * (split < p.size)
    if not all(part for _, part in sizes):
        return np.arange(p.size)
    stretch = np.where(sample < split, sizes[0][0] / sizes[0][1], sizes[-1][0] / sizes[-1][1])
    low, high = lower[sample] * stretch, upper[sample] * stretch
    rough = replace(options, tol=0.1, max_steps=4 * sample.size)
    small = Problem(rows[sample], p[sample], low, high, first, mass)
    x = solve_dual(gram, small, rough, lambda fraction: None).x
    gradient = p.copy()
    gram.take(rows, 0).add_columns(sample[x != 0], x[x != 0], np.zeros(p.size, bool), gradient)
    gradient[split:] *= -1
    return np.argsort(gradient)


class _Solver:
    def __init__(self, options: SolverOptions, size: int, report: Callable[[float], None]) -> None:
        self._options, self._report = options, report
        self._largest_block = max(math.isqrt(int(options.memory / 16)), 8)
        self._working_size = min(_WORKING_SET, self._largest_block)
        self.cache_bytes = max(options.memory - 8 * self._working_size**2, 0)
        self.steps, self.max_steps = 0, options.max_steps
        self._tol = self._first_gap = 0.0
        self._patience = _PATIENCE * size
        self._credit = 0.0  # nanoseconds that Newton steps may take: a share of the time in SMO

    def solve(self, gram: Gram, variables: Variables, unit: float) -> float:
        """Descend to the tolerance that suits gradients of this unit, and return it."""
        self._tol = max(tolerance_at(self._options.tol, unit, variables), 5e-324)
        self._descend(gram, variables, self._tol)
        return self._tol

    def _descend(self, gram: Gram, variables: Variables, tol: float) -> None:
        """Work until the gap is within `tol`, the steps run out, or rounding stops all progress."""
        x, gradient, lower, upper, _ = variables
        if x.size <= min(WHOLE_SIZE, self._largest_block):
            self._solve_block(gram.block(np.arange(x.size)), variables, tol)
            return
        groups, kept, rent = variables.groups, np.empty(0, np.intp), 0.0
        share = self._working_size // len(groups)
        while self.steps < self.max_steps:
            surveys = [survey(variables, group.start, group.stop) for group in groups]
            gap = max(falling - rising for rising, falling, _ in surveys)
            if gap <= tol or not math.isfinite(sum(level for *_, level in surveys)):
                return
            self._note(gap)
            can_rise, can_fall = x < upper, x > lower
            actives = [
                g.start
                + np.flatnonzero(
                    (can_rise[g] & (gradient[g] <= falling))
                    | (can_fall[g] & (gradient[g] >= rising))
                )
                for g, (rising, falling, _) in zip(groups, surveys, strict=True)
            ]
            # Setting the settled variables aside means computing the free ones' columns afresh,
            # so it waits until a few times that cost has been spent without.
            price = 4 * gram.cost * np.count_nonzero(can_rise & can_fall)
            if self._options.shrinking and 2 * sum(map(len, actives)) < x.size and rent > price:
                chosen, rent = np.concatenate(actives), 0.0
                part, memory = variables.take(chosen), gram.spare(8.0 * chosen.size**2)
                self._descend(gram.take(chosen, memory), part, max(tol, gap / 100))
            else:
                can_rise[kept] = can_fall[kept] = False
                picks = []
                for group, active in zip(groups, actives, strict=True):
                    own = kept[(kept >= group.start) & (kept < group.stop)]
                    count = share - own.size
                    picks += [own, *_most_violating(gradient, active, can_rise, can_fall, count)]
                chosen = np.concatenate(picks)
                part = variables.take(chosen)
                self._solve_block(gram.block(chosen), part, max(tol, gap / 5))
                kept = _worth_keeping(part, chosen, share // 2)
            moved = np.flatnonzero(part.x != x[chosen])
            if not moved.size:
                return
            change = part.x[moved] - x[chosen[moved]]
            x[chosen] = part.x
            rent += gram.add_columns(chosen[moved], change, (x > lower) & (x < upper), gradient)

    def _solve_block(self, block: Block, variables: Variables, tol: float) -> None:
        size = variables.x.size
        while True:
            batch = min(max(self._patience - self.steps, 2 * size), _STEPS_PER_CALL)
            limit = int(min(batch, self.max_steps - self.steps))
            steps, gap = minimise_block(block, variables, tol, limit)
            self.steps += steps
            if self.steps >= self._patience and gap > self._tol:
                self._credit += 2 * steps * (size + 100)
                self._credit -= follow_valley(block, variables, self._credit)
            if steps < batch:
                return
            self._note(gap)

    def _note(self, gap: float) -> None:
        """Report how far the gap has fallen towards the tolerance, on a log scale."""
        self._first_gap = max(self._first_gap, gap)
        if gap > self._tol:
            self._report(1 - math.log(gap / self._tol) / math.log(self._first_gap / self._tol))


def _most_violating(
    gradient: Floats, active: Indices, can_rise: Mask, can_fall: Mask, count: int
) -> list[Indices]:
    """Up to `count` active variables: half best raised, and half best lowered."""
    picks: list[Indices] = []
    for sign, movable in ((1, can_rise), (-1, can_fall)):
        candidates = active[movable[active]]
        wanted = count // 2 if sign == 1 else count - picks[0].size
        if candidates.size > wanted:
            candidates = candidates[np.argpartition(sign * gradient[candidates], wanted)[:wanted]]
        can_fall[candidates] = False
        picks.append(candidates)
    return picks


def _worth_keeping(part: Variables, chosen: Indices, count: int) -> Indices:
    """Each group's variables to carry into the next round: the newest, the free ones first."""
    free = (part.x > part.lower) & (part.x < part.upper)
    return np.concatenate(
        [np.concatenate((chosen[g][~free[g]], chosen[g][free[g]]))[-count:] for g in part.groups]
    )
