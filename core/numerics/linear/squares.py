"""Minimises half the squared length of the weights plus a loss.

Newton's method takes few steps on any data, but each needs the Hessian, or many products with it.
Where that is dear, coordinate descent on the dual goes first, for as long as it is the cheaper.
"""

import math
from functools import cached_property

import numpy as np

from core.numerics.arrays import Floats, NonFiniteError
from core.numerics.linear.coordinates import DualDescent
from core.numerics.linear.design import LEVEL, Design
from core.numerics.linear.hessians import Hessian, conjugate_gradients, note_changes, solve_tied
from core.numerics.linear.losses import LOGISTIC, Loss, evaluate
from core.numerics.linear.rows import RowSteps, row_passes
from core.numerics.linear.solutions import LinearSolution, Stop
from core.numerics.linear.steps import advance, is_small, solve_small
from core.numerics.products import dot

CHEAP_PASSES = 40
"""Where the Hessian costs no more than this many products, nothing else is tried."""
_LARGEST_SYSTEM = 2500


def hessian_passes(design: Design, loss: Loss) -> float:
    """Roughly what a solution from the Hessian costs, in products with X; infinite if too large."""
    outputs = loss.pull.shape[1]
    size, steps = outputs * (design.width + 3), 40 if loss.has_kink else 8
    if size > _LARGEST_SYSTEM:
        return math.inf
    grams = steps * max(outputs * (outputs - 1) / 2, 1) if loss.kind == LOGISTIC else 2
    cost = grams * design.gram_cost + steps * size**2 * (15 + size / 30)
    return float(cost / (design.product_cost(outputs) + 40_000))


def minimise(design: Design, loss: Loss, stop: Stop) -> LinearSolution:
    """The solution, as near as `stop` asks."""
    model = np.zeros((loss.pull.shape[1], design.width + 2))
    if is_small(design, loss):
        return LinearSolution.of(
            design, model, *solve_small(design, loss, model, stop.tol, stop.max_steps)
        )
    passes, steps = hessian_passes(design, loss), 0
    budget = passes / 2 if passes > CHEAP_PASSES else 0.0
    # On more dense rows than columns the dual is badly conditioned, and the smooth primal is not.
    suits_dual = loss.has_kink or design.X.size < 2 * design.width**2
    if budget and suits_dual and loss.kind != LOGISTIC and not design.is_centred:
        descent = DualDescent(design, loss, model)
        steps, converged = descent.run(stop.tol, stop.max_steps, min(budget / 2, 500), stop.note)
        if converged or steps >= stop.max_steps:
            return LinearSolution.of(design, model, steps, converged)
        budget = budget if budget == math.inf else 0.0
    steps, converged = _Newton(design, loss, model, budget).run(stop, steps)
    return LinearSolution.of(design, model, steps, converged)


class _Newton:
    def __init__(self, design: Design, loss: Loss, model: Floats, budget: float) -> None:
        """Steps come from products with the Hessian until there have been `budget` of them. With no
        end to that, the Hessian is too large, and exact steps come from the rows if they can."""
        self._design, self._loss, self._model, self._budget = design, loss, model, budget
        self._rows = RowSteps(design) if budget == math.inf else None
        self._is_drowned = False  # whether the rows have shown that rounding swamps the penalty
        if self._rows:
            self._budget = row_passes(design, loss)
        self._penalty = np.ones(design.width + 2)
        self._penalty[LEVEL] = 0
        self._scores = design.scores(model) if model.any() else np.zeros(loss.pull.shape)
        self._pull, self._pulled = np.zeros(loss.pull.size), np.zeros(model.shape)

    @cached_property
    def _hessian(self) -> Hessian:
        return Hessian(self._design)

    def run(self, stop: Stop, steps: int) -> tuple[int, bool]:
        """Improve the model in place; return the count of steps, and whether it converged."""
        loss, model, scores = self._loss, self._model, self._scores
        value, progress, tol = evaluate(loss, scores, scores, 0.0)[0], 1.0, stop.tol
        while steps < stop.max_steps:
            steps += 1
            step, gradient = self._step(progress, tol)
            moved = self._design.scores(step)
            value, progress, error = advance(loss, model, scores, gradient, step, moved, value, tol)
            if not math.isfinite(progress):
                raise NonFiniteError
            if not error and self._is_pinned(gradient, step, stop.tol):
                return steps, True
            if not error and progress <= 1e-22:  # only rounding is left
                return steps, not self._is_drowned
            tol = tol if error else tol / 10
            stop.note(error, stop.tol)
        return steps, False

    def _is_pinned(self, gradient: Floats, step: Floats, tol: float) -> bool:
        """With more columns than rows, some weights are held by the penalty alone, and their error
        hardly shows in a loss that contradictory rows make large. An exact step measures it; after
        a rough one the gradient bounds it, as the Hessian is at least the identity."""
        if self._design.width <= self._design.rows or self._loss.has_kink:
            return True
        error = (gradient if self._budget > 0 else 10 * step)[:, :LEVEL].ravel()
        weights = self._model[:, :LEVEL].ravel()
        return dot(error, error) <= (100 * tol) ** 2 * dot(weights, weights)

    def _step(self, progress: float, tol: float) -> tuple[Floats, Floats]:
        design, loss = self._design, self._loss
        change = np.empty(loss.pull.shape)
        changed, held = note_changes(loss.pull.ravel(), self._pull, change.ravel())
        if 4 * changed < held:
            self._pulled += design.gather(change)
        else:
            self._pulled = design.gather(loss.pull)
        gradient = self._penalty * self._model - self._pulled
        if len(gradient) > 1:  # a shift that all outputs share changes no loss, and is 0 at the end
            gradient -= gradient.mean(axis=0)
        if self._budget > 0:
            # Finer as it nears the solution, but no finer than it takes to end within `tol`.
            left = math.sqrt(max(progress, 1e-300))
            accuracy = max(min(math.sqrt(left), 0.1), min(10 * tol / left, 0.3), 0.01)
            step, products = conjugate_gradients(
                design, loss.curvature, self._penalty, gradient, accuracy, min(self._budget, 5000)
            )
            self._budget -= products
        if self._budget <= 0 and self._rows:
            if (exact := self._rows.step(loss, self._model, self._scores)) is not None:
                return exact, gradient
            self._budget, self._is_drowned = math.inf, True
            return self._step(progress, tol)
        if self._budget <= 0:
            matrix = self._hessian.at(loss.curvature)
            step = solve_tied(matrix, self._penalty, gradient.ravel(), design.tie)[0]
            step = step.reshape(gradient.shape)
        return step - step.mean(axis=0) if len(step) > 1 else step, gradient
