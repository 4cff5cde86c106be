"""Turns each class's log score into probabilities, or into the winner."""

from collections.abc import Callable
from typing import Any

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, NonFiniteError
from core.numerics.devices import Device, is_foreign
from core.numerics.finite import require_finite
from core.numerics.jit import compiled, variable
from core.numerics.lanes import flat
from core.numerics.products import TILE_HEIGHT, Multiplier
from core.numerics.threads import map_ranges

JOINT, LOG_POSTERIOR, POSTERIOR, WINNER = range(4)
"""The kinds of answer: the scores as they are, the two forms of probability, and the class."""

_BLOCK_CELLS = 2**16


class Scores:
    """A subclass computes log scores. Minus infinity rules a class out."""

    classes: int

    def __call__(self, X: Matrix, kind: int) -> Array:
        """An answer for each row, in the precision of X."""
        if is_foreign(X):
            device = Device(X)
            cells = X.shape[1] + self.classes
            answers: Array = device.map(
                lambda block: self._answer_on(device, block, kind), X, cells
            )
            return answers
        count = X.shape[0]
        out = np.empty((0, 0) if kind == WINNER else (count, self.classes), X.dtype)
        winners = np.empty(count * (kind == WINNER), np.intp)

        def part(start: int, stop: int) -> None:
            if not self._answer(X, start, stop, kind, out[start:stop], winners[start:stop]):
                raise NonFiniteError

        cost = self._cost(X) + count * (self.classes + 1) * (1.5 if kind in (JOINT, WINNER) else 9)
        longest = max(_BLOCK_CELLS // self.classes, 96)
        map_ranges(part, count, cost, multiple=TILE_HEIGHT, longest=longest)
        return out if kind != WINNER else winners

    def _cost(self, X: Matrix) -> float:
        """Roughly the nanoseconds that the scores take."""
        raise NotImplementedError

    def _logs(self, X: Matrix, start: int, stop: int, kind: int) -> Floats:
        raise NotImplementedError

    def _answer(
        self, X: Matrix, start: int, stop: int, kind: int, out: Array, winners: Indices
    ) -> bool:
        """Answer for some rows; return whether every score was a number."""
        return _finish(self._logs(X, start, stop, kind), kind, out, winners)

    def _answer_on(self, device: Device, X: Any, kind: int) -> Any:
        raise NotImplementedError


class GivenScores(Scores):
    """Takes the rows themselves for the scores."""

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def _cost(self, X: Matrix) -> float:
        return 0.0

    def _logs(self, X: Matrix, start: int, stop: int, kind: int) -> Floats:
        return np.array(X[start:stop], np.float64)


class LinearScores(Scores):
    """`(prepare(X) - centre) @ weights + levels`, with a column of weights for each class.

    Unless X is prepared, it raises `NonFiniteError` for a cell that is not finite.
    """

    def __init__(
        self,
        weights: Floats,
        levels: Floats,
        centre: Floats | None = None,
        prepare: Callable[[Matrix], Matrix] | None = None,
    ) -> None:
        self._product = Multiplier(weights, levels, centre)
        self.classes, self._prepare = levels.size, prepare
        self._all_possible = bool(levels.min() > -np.inf)

    def _cost(self, X: Matrix) -> float:
        return self._product.cost(X)

    def _answer(
        self, X: Matrix, start: int, stop: int, kind: int, out: Array, winners: Indices
    ) -> bool:
        is_plain = self._all_possible and self.classes == self._product.width
        if kind == JOINT and is_plain and out.dtype == np.float64:
            self._fill(X, start, out)
            return True
        return super()._answer(X, start, stop, kind, out, winners)

    def _logs(self, X: Matrix, start: int, stop: int, kind: int) -> Floats:
        return self._fill(X, start, np.empty((stop - start, self._product.width)))

    def _fill(self, X: Matrix, start: int, logs: Floats) -> Floats:
        if self._prepare:
            X, start = (
                self._prepare(X if len(logs) == X.shape[0] else X[start : start + len(logs)]),
                0,
            )
        self._product.fill(X, start, logs)
        if self._all_possible:
            require_finite(logs)
        else:
            require_finite(X[start : start + len(logs)].astype(float, copy=False))
        return logs

    def _answer_on(self, device: Device, X: Any, kind: int) -> Any:
        require_finite(X)
        return answer_on(device, self._product.on(device, X), kind)


def answer_on(device: Device, logs: Any, kind: int) -> Any:
    """The answers from scores on a device."""
    xp = device.xp
    require_finite(top := xp.max(logs, axis=1, keepdims=True))
    if kind in (JOINT, WINNER):
        return logs if kind == JOINT else xp.argmax(logs, axis=1)
    odds = xp.exp(logs - top)
    total = xp.sum(odds, axis=1, keepdims=True)
    return odds / total if kind == POSTERIOR else logs - top - xp.log(total)


def rule_out(logs: Floats, kind: int) -> Floats:
    """Scores from two halves: the finite part of each, and how often it holds the logarithm of 0.

    Where every class is impossible, those that are least often so remain, which is the limit as
    smoothing vanishes.
    """
    finite, zeros = np.hsplit(logs, 2)
    zeros = np.where(finite > -np.inf, zeros, np.inf)
    least = 0.0 if kind == JOINT else zeros.min(axis=1, keepdims=True)
    return np.where(zeros <= least * (1 + 1e-12), finite, -np.inf)


@compiled
def finish_row(logs: Floats, best: int, kind: int, i: int, out: Array, winners: Indices) -> None:
    """Write the answer for row `i`, whose largest score is at `best`. It overwrites the scores."""
    if kind == WINNER:
        winners[i] = best
        return
    top, rest, floor = logs[best], 0.0, -3e38 if out.itemsize == 4 else -1e308
    for other in range(logs.size - 1 if kind != JOINT else 0):
        c = other + (other >= best)  # a test for the best would be mispredicted
        odds = np.exp(logs[c] - top) if logs[c] - top > -700 else 0.0
        rest += odds
        logs[c] = logs[c] - top if kind == LOG_POSTERIOR else odds
    logs[best], total = top if kind == JOINT else 1.0 * (kind == POSTERIOR), 1 + rest
    out[i, best] = share = 1 / total
    # A probability that rounds to 1 has a logarithm of 0. The rest is Kahan's quicker log1p.
    is_below = kind == LOG_POSTERIOR and out[i, best] < 1
    shift = np.log(total) * (rest / (total - 1)) if is_below else 0.0
    for c in range(logs.size):
        if kind == POSTERIOR:
            out[i, c] = logs[c] * share
        else:
            out[i, c] = max(logs[c] - shift, floor) if logs[c] > -np.inf else -np.inf


@compiled
def _finish(logs: Floats, kind: int, out: Array, winners: Indices) -> bool:
    if kind == JOINT:
        scores, answers, unsound = flat(logs), flat(out), 0
        floor = -3e38 if out.itemsize == 4 else -1e308
        for k in range(scores.size):
            score = scores[k]
            answers[k] = floor if (score < floor) & (score > -np.inf) else score
            unsound |= not score < np.inf
        return not unsound
    for i in range(len(logs)):
        row, best, top, sound = logs[i], variable(0), -np.inf, True
        for c in range(row.size):
            best, top = (c, row[c]) if row[c] > top else (best, top)
            sound &= row[c] < np.inf
        if not sound or top == -np.inf:
            return False
        if kind == WINNER:  # a call would take longer than all the rest
            winners[i] = best
        else:
            finish_row(row, best, kind, i, out, winners)
    return True
