"""Minimises the sum of the weights' sizes plus a smooth loss, by proximal Newton steps.

Yuan, Ho and Lin, "An improved GLMNET for L1-regularized logistic regression" (2012). A step is
found exactly from the Hessian or, while that is dearer, roughly by sweeps over the columns.
"""

import math

import numpy as np

from core.numerics.arrays import Floats, NonFiniteError
from core.numerics.jit import compiled_sum
from core.numerics.linear.design import BIAS, FREE, LEVEL, Design
from core.numerics.linear.hessians import Hessian
from core.numerics.linear.losses import Loss, evaluate
from core.numerics.linear.signs import exact_step
from core.numerics.linear.solutions import LinearSolution, Stop
from core.numerics.linear.squares import CHEAP_PASSES, hessian_passes
from core.numerics.linear.sweeps import Sweeps, violations
from core.numerics.products import add_scaled, dot

_MOST_HELD = 2000


def minimise_sparsely(design: Design, loss: Loss, stop: Stop) -> LinearSolution:
    """The solution, as near as `stop` asks."""
    outputs, passes = loss.pull.shape[1], hessian_passes(design, loss)
    model, scores = np.zeros((outputs, design.width + 2)), np.zeros_like(loss.pull)
    tied = design.is_centred and design.scaling != FREE
    whole = passes <= CHEAP_PASSES * (4 if design.rows > 2 * design.width else 1) or (
        tied and passes < math.inf
    )
    design = design.uncentred() if tied and (outputs > 1 or not whole) else design
    stepper = _Whole(design) if whole else _Wide(design)
    # Many columns start at a price that keeps nearly all at 0, which then falls to 1: from a cold
    # start far more would take a weight than can keep one.
    evaluate(loss, scores, scores, 0.0)
    price = 1.0 if whole else max(float(np.abs(design.gather(loss.pull)[:, :LEVEL]).max()), 1.0)
    steps, converged, settled = 0, False, True
    while steps < stop.max_steps and not converged:
        if settled:
            price = max(price / 4, 1.0)
            eased = loss._replace(prices=loss.prices / price)
            objective = evaluate(eased, scores, scores, 0.0)[0] + _size(design, model)
        steps, gradient = steps + (price == 1 or not settled), -design.gather(loss.pull)
        step, moved, error = stepper.step(loss.curvature, gradient, model, objective)
        gain = _gain(design, model, step, gradient)
        if not math.isfinite(gain):
            raise NonFiniteError
        stalled = gain <= 1e-15 * objective
        settled = price > 1 and (error < 0.005 or stalled)
        converged = price == 1 and (error <= stop.tol or stalled)
        stop.note(error * price, stop.tol)
        for halvings in range(40):
            length = 0.5**halvings
            reached = evaluate(eased, scores, moved, length)[0] + _size(
                design, model + length * step
            )
            if reached <= objective * (1 + 1e-14) - 0.01 * length * gain:
                break
        model, objective = model + length * step, reached
        add_scaled(moved.ravel(), length, scores.ravel())
    if design.scaling != FREE and outputs == 1 and not model[0, BIAS]:
        model[0, LEVEL] = (model[0, :LEVEL] * design.centre).sum()
    return LinearSolution.of(design, model, steps, converged)


class _Whole:
    """Exact steps, from the Hessian. The error is the root of a step's share of the objective."""

    def __init__(self, design: Design) -> None:
        self._design, self._hessian = design, Hessian(design)

    def step(
        self, curvature: Floats, gradient: Floats, model: Floats, objective: float
    ) -> tuple[Floats, Floats, float]:
        """The step, its change in the scores, and the error before it."""
        matrix = self._hessian.at(curvature)
        step, exact = exact_step(matrix, gradient, model, self._design)
        gain = _gain(self._design, model, step, gradient)
        return (
            step,
            self._design.scores(step),
            math.sqrt(max(gain, 0) / objective) if exact else 1.0,
        )


class _Wide:
    """Steps on the columns that have a weight or ask for one: by sweeps or, once those have cost as
    much, exactly. The error is a hundredth of the largest violation, as a share of the price."""

    def __init__(self, design: Design) -> None:
        self._design, self._sweeps, self._credit = design, Sweeps(design), 0.0

    def step(
        self, curvature: Floats, gradient: Floats, model: Floats, objective: float
    ) -> tuple[Floats, Floats, float]:
        """The step, its change in the scores, and the error before it."""
        design, excess = self._design, violations(gradient, model, self._design.scaling)
        error, held = float(excess.max()) / 100, model[:, :LEVEL].any(axis=0)
        size = len(model) * (1.2 * np.count_nonzero(held) + 30)
        cost = 2e5 + design.gram_cost * (size / design.width) ** 2 + size**2 * (100 + size / 2)
        if self._credit < cost or size > _MOST_HELD:
            step, moved, spent = self._sweeps.step(curvature, gradient, model, excess)
            self._credit += spent
            return step, moved, error
        self._credit -= cost / 4
        wanted = np.where(held, np.inf, excess[:, :-1].max(axis=0))
        columns = np.sort(
            np.argsort(-wanted)[: min(int(size) // len(model), np.count_nonzero(wanted > 0))]
        )
        part, places = design.of_columns(columns), np.append(columns, [LEVEL, BIAS])
        step = np.zeros_like(model)
        own = exact_step(
            Hessian(part).at(curvature),
            gradient.take(places, axis=1),
            model.take(places, axis=1),
            part,
        )[0]
        step[:, places] = own
        return step, part.scores(own), error


def _gain(design: Design, model: Floats, step: Floats, gradient: Floats) -> float:
    """What a step would take off the objective, if the loss were linear."""
    return _size(design, model) - _size(design, model + step) - dot(gradient.ravel(), step.ravel())


def _size(design: Design, model: Floats) -> float:
    return _sum_of_sizes(model, design.scaling != FREE)


@compiled_sum
def _sum_of_sizes(model: Floats, with_bias: bool) -> float:
    total = 0.0
    for m in range(len(model)):
        total += abs(model[m, BIAS]) * with_bias
        for j in range(model.shape[1] + LEVEL):
            total += abs(model[m, j])
    return total
