"""Coordinate descent on the dual of a linear SVM, with settled rows set aside for a while.

Hsieh, Chang, Lin, Keerthi and Sundararajan, "A dual coordinate descent method for large-scale
linear SVM" (2008), and Keerthi et al., "A sequential dual method for large scale multi-class
linear SVMs" (2008).
"""

from collections.abc import Callable

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, NonFiniteError
from core.numerics.jit import compiled
from core.numerics.lanes import prefetch
from core.numerics.linear.design import BIAS, LEVEL, Design, Lines, add_line, fetch_line, line_dot
from core.numerics.linear.losses import MARGIN, WORST_RIVAL, Loss, clip_to_tube, spread_over_rivals

_AHEAD = 4
_OVERSHOOT = 1.4  # stepping past each coordinate's own minimum saves about a quarter of the passes
_SHARE, _PRICE, _SQUARE, _TARGET = range(4)


class DualDescent:
    """Improves a model that starts at 0, and leaves its multipliers as the loss's anchor."""

    def __init__(self, design: Design, loss: Loss, model: Floats) -> None:
        self._design, self._loss, self._model = design, loss, model
        self._order, self._seed = np.arange(design.rows), np.ones(1, np.uint64)
        if loss.kind != WORST_RIVAL:  # side by side, so that a row's are one read from memory
            columns = (loss.anchor[:, 0], loss.prices, design.squares, loss.targets)
            self._state = np.column_stack(columns)
        else:
            self._open = np.ones(loss.anchor.shape, bool)

    def run(
        self, tol: float, max_steps: int, budget: float, note: Callable[[float, float], None]
    ) -> tuple[int, bool]:
        """Work for about `budget` passes over X; return the steps, and whether it converged.

        A step is a pass over all rows, and then passes over those that are not settled.
        """
        rows, wanted = self._design.rows, tol * self._loss.unit
        steps, spent, violation, slack = 0, 0.0, np.inf, np.inf
        while steps < max_steps and spent < budget:
            steps, spent = steps + 1, spent + 1
            violation, count, slack = self._sweep(rows, slack)
            if not np.isfinite(violation):
                raise NonFiniteError
            if violation <= wanted:
                break
            note(violation / self._loss.unit, tol)
            inner, until = violation, min(spent + 20, budget)
            while count < 0.9 * rows and inner > max(wanted / 2, violation / 30) and spent < until:
                spent += count / rows + 5000 / self._design.pass_cost
                inner, count, slack = self._sweep(count, slack)
        self._model[:, BIAS] = self._model[:, LEVEL] / (self._design.scaling or 1.0)
        if self._loss.kind != WORST_RIVAL and self._loss.has_kink:
            self._loss.anchor[:, 0] = self._state[:, _SHARE]
        return steps, violation <= wanted

    def _sweep(self, count: int, slack: float) -> tuple[float, int, float]:
        """Visit the first rows of the order, and put those last that are settled by over `slack`.

        Returns the violation of optimality, how many rows are not settled, and the next slack.
        As in LIBLINEAR, a classifier's violation is the rows' range, and a regressor's their mean.
        """
        design, loss, order = self._design, self._loss, self._order[:count]
        shuffle(order, self._seed)
        common = (design.lines, design.scaling**2, order, slack)
        if loss.kind != WORST_RIVAL:
            worst, total, kept = _sweep_tube(*common, loss, self._state, self._model[0])
            return 2 * worst if loss.kind == MARGIN else total / design.rows, kept, worst / 2
        if count == design.rows:
            self._open[:] = True
        work = np.empty((2, len(self._model)))
        worst, kept = _sweep_rivals(*common, loss, design.squares, self._open, work, self._model)
        return worst, kept, worst / 2


@compiled
def shuffle(order: Indices, seed: Array) -> None:
    """Put in a random order, and advance the one number of the generator's state."""
    state = seed[0]
    for i in range(order.size - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i], order[j] = order[j], order[i]
    seed[0] = state


@compiled
def _sweep_tube(
    lines: Lines,
    constant: float,
    order: Indices,
    slack: float,
    loss: Loss,
    state: Floats,
    model: Floats,
) -> tuple[float, float, int]:
    epsilon, one_sided, most = loss.epsilon, loss.kind == MARGIN, 1.0 if loss.has_kink else np.inf
    give = (
        0.0 if loss.has_kink else 0.5
    )  # how far the squared loss lets a score fall short, by share
    worst, total, kept = 0.0, 0.0, 0
    negligible = slack / 50 if slack < np.inf else 0.0
    for turn in range(order.size):
        if turn + 2 * _AHEAD < order.size:
            prefetch(lines.starts, order[turn + 2 * _AHEAD])
            prefetch(state, 4 * order[turn + _AHEAD])
            fetch_line(lines, order[turn + _AHEAD])
        i = order[turn]
        share, price, target = state[i, _SHARE], state[i, _PRICE], state[i, _TARGET]
        error = target - line_dot(lines, i, model) - model[LEVEL] - give * share
        # What a rise of the multiplier would gain, and what a fall would, where they are allowed.
        can_rise = share < (0.0 if one_sided and target < 0 else most)
        can_fall = share > (0.0 if one_sided and target > 0 else -most)
        rise = error - (epsilon if share >= 0 else -epsilon) if can_rise else -np.inf
        fall = (epsilon if share > 0 else -epsilon) - error if can_fall else -np.inf
        violation = max(rise, fall) + 0.0 * error
        worst, total = (worst if violation <= worst else violation), total + max(violation, 0.0)
        if violation > -slack:
            order[turn], order[kept], kept = order[kept], i, kept + 1
        if violation > negligible:
            rate = _OVERSHOOT / max(price * state[i, _SQUARE] + give, 1e-200)
            new = clip_to_tube(share + rate * error, rate * epsilon, target, one_sided, most)[0]
            state[i, _SHARE] = new
            add_line(lines, i, (new - share) * price, model)
            model[LEVEL] += (new - share) * price * constant
    return worst, total, kept


@compiled
def _sweep_rivals(
    lines: Lines,
    constant: float,
    order: Indices,
    slack: float,
    loss: Loss,
    squares: Floats,
    open_: Array,
    work: Floats,
    model: Floats,
) -> tuple[float, int]:
    prices, shares = loss.prices, loss.anchor
    worst, kept, slopes, wanted = 0.0, 0, work[0], work[1]
    for turn in range(order.size):
        if turn + _AHEAD < order.size:
            fetch_line(lines, order[turn + _AHEAD])
        i = order[turn]
        own, highest, lowest = int(loss.targets[i]), -np.inf, np.inf
        for m in range(len(model)):
            if open_[i, m]:
                slopes[m] = line_dot(lines, i, model[m]) + model[m, LEVEL] + (m != own)
                highest = max(highest, slopes[m])
                lowest = min(lowest, slopes[m]) if shares[i, m] < (m == own) else lowest
        worst = worst if highest - lowest <= worst else highest - lowest
        rate, count = _OVERSHOOT / max(prices[i] * squares[i], 1e-200), 0
        for m in range(len(model)):
            wanted[m] = shares[i, m] - rate * (slopes[m] - highest) if open_[i, m] else np.inf
            if open_[i, m] and shares[i, m] == (m == own) and slopes[m] < lowest - slack:
                open_[i, m] = False
            count += open_[i, m]
        if count > 1:
            order[turn], order[kept], kept = order[kept], i, kept + 1
        if highest > lowest:
            spread_over_rivals(wanted, own)
            for m in range(len(model)):
                if wanted[m] != shares[i, m]:
                    change, shares[i, m] = (wanted[m] - shares[i, m]) * prices[i], wanted[m]
                    add_line(lines, i, change, model[m])
                    model[m, LEVEL] += change * constant
    return worst, kept
