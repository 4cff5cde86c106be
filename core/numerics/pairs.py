"""Solves the margin problem of every pair of classes."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats, Indices, Mask
from core.numerics.dual import WHOLE_SIZE, Problem, SolverOptions, solve_dual
from core.numerics.jit import compiled, variable
from core.numerics.kernels.gram import Block, Gram, fetch_row
from core.numerics.kernels.operands import padded
from core.numerics.lanes import aligned
from core.numerics.margins import Variables, assess, pose_pair, pour, tolerance_at
from core.numerics.smo import WORK_ROWS, minimise
from core.numerics.threads import map_parts, thread_count

_TINY_CLASS = 96
_GROUP_ROWS = 384
_TINY_STEPS = 5000  # a tiny pair that needs more is left to the general solver


class PairSolutions(NamedTuple):
    """Pairs run (0, 1), (0, 2) … (1, 2) …, and the first class of a pair is the positive one."""

    weights: Floats
    """`weights[r, i]` is row `i`'s signed weight against its class's `r`th rival."""
    intercepts: Floats
    steps: Indices
    converged: Mask


def solve_pairs(
    gram: Gram,
    members: list[Indices],
    caps: Floats,
    nu: float,
    options: SolverOptions,
    report: Callable[[float], None],
) -> PairSolutions:
    """`members` are the rows of each class, and `caps` the largest weight of each row.

    With `nu` above 0, the weights of a pair add up to that share of its caps.
    """
    first, second = np.nonzero(~np.tri(len(members), dtype=bool))
    out = PairSolutions(
        np.zeros((len(members) - 1, caps.size)),
        np.zeros(first.size),
        np.zeros(first.size, np.intp),
        np.zeros(first.size, bool),
    )
    shared = replace(options, memory=options.memory / thread_count())
    if len(members) > 2 and shared.memory >= 8 * (2 * (_GROUP_ROWS + _TINY_CLASS)) ** 2:
        _solve_tiny_pairs(gram, members, caps, nu, options, out)
    left = np.flatnonzero(~out.converged)
    # Large problems use every thread inside the solver; many small ones run side by side.
    typical = 2 * sum(rows.size for rows in members) / len(members)
    many = left.size >= 4 * thread_count() or typical <= WHOLE_SIZE
    side_by_side = many and left.size > 1 and typical > 300

    def solve(turn: int) -> None:
        pair = left[turn]
        a, b = first[pair], second[pair]
        rows, split = np.concatenate((members[a], members[b])), members[a].size
        x, p, lower, upper = np.empty((4, rows.size))
        variables = Variables(x, p, lower, upper, split if nu else rows.size)
        mass = pose_pair(caps[rows], split, nu, variables)
        report(turn / left.size)
        x, out.intercepts[pair], out.steps[pair], out.converged[pair], _ = solve_dual(
            gram,
            Problem(rows, p, lower, upper, variables.split, mass, unit_margin=nu > 0),
            shared if side_by_side else options,
            lambda fraction: report((turn + fraction) / left.size),
        )
        out.weights[b - 1, members[a]], out.weights[a, members[b]] = x[:split], x[split:]

    if side_by_side:
        map_parts(solve, left.size)
    else:
        for turn in range(left.size):
            solve(turn)
    return out


def _solve_tiny_pairs(
    gram: Gram,
    members: list[Indices],
    caps: Floats,
    nu: float,
    options: SolverOptions,
    out: PairSolutions,
) -> None:
    """Tiny classes are put in groups, and one compiled call solves the pairs between two groups.

    Setting such a pair up in Python would take far longer than solving it.
    """
    sizes = np.array([rows.size for rows in members])
    tiny = np.flatnonzero(sizes <= _TINY_CLASS)
    if tiny.size < 2:
        return
    groups = np.split(tiny, np.flatnonzero(np.diff(np.cumsum(sizes[tiny]) // _GROUP_ROWS)) + 1)
    tasks = list(itertools.combinations_with_replacement(groups, 2))
    limit, stride = int(min(_TINY_STEPS, options.max_steps)), padded(2 * sizes[tiny].max())

    def solve(task: int) -> None:
        near, far = tasks[task]
        classes = near if near is far else np.concatenate((near, far))
        rows = np.concatenate([members[c] for c in classes])
        whole, bounds = gram.block(rows), np.concatenate(([0], np.cumsum(sizes[classes])))
        part = whole._replace(
            values=aligned((stride, stride)), slots=np.arange(stride), diagonal=aligned((stride,))
        )
        spans = (near.size, classes.size - far.size)
        work, places = aligned((WORK_ROWS + 5, stride)), np.tile(np.arange(stride), (2, 1))
        settings = (nu, options.tol, limit)
        _solve_between(whole, part, classes, bounds, spans, rows, caps, settings, work, places, out)

    map_parts(solve, len(tasks))


@compiled
def _solve_between(
    whole: Block,
    part: Block,
    classes: Indices,
    bounds: Indices,
    spans: tuple[int, int],
    rows: Indices,
    caps: Floats,
    settings: tuple[float, float, int],
    work: Floats,
    indices: Indices,
    out: PairSolutions,
) -> None:
    """Pair each class before `spans[0]` with each later one from `spans[1]` on."""
    nu, tol, limit = settings
    filled, in_order, places = variable(0), indices[0], indices[1]
    for i in range(rows.size):
        filled = max(filled, whole.slots[i] + 1)
    for i in range(rows.size):
        filled = fetch_row(whole, i, filled)
    for p in range(spans[0]):
        for q in range(max(p + 1, spans[1]), classes.size):
            split = bounds[p + 1] - bounds[p]
            size = split + bounds[q + 1] - bounds[q]
            x, gradient, own_caps = work[0, :size], work[1, :size], work[4, :size]
            variables = Variables(
                x, gradient, work[2, :size], work[3, :size], split if nu else size
            )
            for i in range(size):
                places[i] = bounds[p] + i if i < split else bounds[q] + i - split
                own_caps[i], part.diagonal[i] = caps[rows[places[i]]], whole.diagonal[places[i]]
            pour(pose_pair(own_caps, split, nu, variables), in_order[:size], variables)
            for i in range(size):
                source = whole.values[whole.slots[places[i]]]
                for j in range(size):
                    part.values[i, j] = source[places[j]]
                for j in range(size if x[i] else 0):
                    gradient[j] += x[i] * part.values[i, j]

            steps, gap, intercept, margin, wanted = 0, np.inf, 0.0, 1.0, tol
            for _ in range(4):  # with nu, the tolerance follows the margin that is found
                if gap > wanted:
                    steps += minimise(part, variables, wanted, limit - steps, work[5:])[0]
                    gap, intercept, margin = assess(variables)
                    margin = margin if nu else 1.0
                    wanted = tolerance_at(tol, margin, variables)

            a, b, count = classes[p], classes[q], out.weights.shape[0] + 1
            pair = a * (2 * count - a - 1) // 2 + b - a - 1
            out.steps[pair], out.intercepts[pair] = steps, intercept / margin
            out.converged[pair] = gap <= wanted < margin and np.isfinite(intercept)
            for i in range(size):
                out.weights[b - 1 if i < split else a, rows[places[i]]] = x[i] / margin
