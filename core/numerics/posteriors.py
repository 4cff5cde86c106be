"""Turns each class's log score into probabilities, or into the winner."""

from collections.abc import Callable
from typing import Any

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, NonFiniteError, row_span
from core.numerics.devices import Device, is_foreign
from core.numerics.finite import require_finite
from core.numerics.jit import compiled, variable
from core.numerics.lanes import exponentiate, flat, scratch
from core.numerics.products import TILE_HEIGHT, Multiplier
from core.numerics.series import take_log1p
from core.numerics.threads import map_ranges

JOINT, LOG_POSTERIOR, POSTERIOR, WINNER = range(4)
"""The kinds of answer: the scores as they are, the two forms of probability, and the class."""

_BLOCK_CELLS, _BAND = 2**16, 128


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
        winners = np.empty(count * (kind != JOINT), np.intp)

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
        logs = self._logs(X, start, stop, kind)
        return (kind == JOINT or _find_winners(logs, winners)) and finish(logs, winners, kind, out)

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

    def __call__(self, X: Matrix, kind: int) -> Array:
        is_plain = self._all_possible and self.classes == self._product.width and not self._prepare
        if kind == JOINT and is_plain and not is_foreign(X) and X.dtype == np.float64:
            return self._product(X)
        return super().__call__(X, kind)

    def _cost(self, X: Matrix) -> float:
        return self._product.cost(X)

    def _logs(self, X: Matrix, start: int, stop: int, kind: int) -> Floats:
        logs = np.empty((stop - start, self._product.width))
        if self._prepare:
            X, start = self._prepare(row_span(X, start, start + len(logs))), 0
        if self._product.fill(X, start, logs):
            return logs
        if self._all_possible:
            require_finite(logs)
        else:
            require_finite(row_span(X, start, start + len(logs)).astype(float, copy=False))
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


def finish(logs: Floats, winners: Indices, kind: int, out: Array) -> bool:
    """Write the answers for scores whose winners are known, unless `JOINT` ones are not sound.

    It overwrites the scores.
    """
    if kind == JOINT:
        return _copy_scores(logs, out)
    if kind != WINNER:
        _normalise(logs, winners, kind == LOG_POSTERIOR, out)
    return True


@compiled
def _find_winners(logs: Floats, winners: Indices) -> bool:
    for i in range(len(logs)):
        row, best, top, sound = logs[i], variable(0), -np.inf, True
        for c in range(row.size):
            best, top = (c, row[c]) if row[c] > top else (best, top)
            sound &= row[c] < np.inf
        if not sound or top == -np.inf:
            return False
        winners[i] = best
    return True


@compiled
def _within_range(score: float, out: Array) -> float:
    floor = -3e38 if out.itemsize == 4 else -1e308
    return floor if (score < floor) & (score > -np.inf) else score


@compiled
def _copy_scores(logs: Floats, out: Array) -> bool:
    scores, answers, unsound = flat(logs), flat(out), 0
    for k in range(scores.size):
        answers[k] = _within_range(scores[k], out)
        unsound |= not scores[k] < np.inf
    return not unsound


@compiled
def _normalise(logs: Floats, winners: Indices, as_logs: bool, out: Array) -> None:
    rows, classes = np.uintp(len(logs)), np.uintp(logs.shape[1])
    for i in range(rows):
        best = np.uintp(winners[i])
        top = logs[i, best]
        for c in range(classes):
            logs[i, c] = max(logs[i, c] - top, -1e308) if logs[i, c] > -np.inf else -np.inf
            if as_logs:
                out[i, c] = _within_range(logs[i, c], out)
        logs[i, best] = -np.inf  # its odds of 1 would round the others away
    exponentiate(flat(logs))
    rests = scratch(logs, 1, _BAND)[0]
    for first in range(0, len(logs), _BAND):
        odds, answers, tops = logs[first : first + _BAND], out[first:], winners[first:]
        count = np.uintp(len(odds))
        for i in range(count):
            rest = 0.0
            for c in range(classes):
                rest += odds[i, c]
            share = 1 / (1 + rest)
            for c in range(np.uintp(0) if as_logs else classes):
                answers[i, c] = odds[i, c] * share
            answers[i, np.uintp(tops[i])] = share
            rests[i] = rest if answers[i, np.uintp(tops[i])] < 1 else 0.0  # a rounded 1 has 0
        if as_logs:
            take_log1p(rests[: len(odds)], logs.shape[1])
            for i in range(count):
                answers[i, np.uintp(tops[i])] = 0.0
                for c in range(classes):
                    answers[i, c] -= rests[i]
