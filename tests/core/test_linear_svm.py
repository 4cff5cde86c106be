"""The linear SVMs against their own mathematics, with no oracle."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog, nnls

import core
from tests.samples import blobs, dense

pytestmark = pytest.mark.filterwarnings("error::core.ConvergenceWarning")

SETUPS = {
    "squared hinge": lambda: core.LinearSVC(),
    "hinge": lambda: core.LinearSVC(loss="hinge"),
    "l1": lambda: core.LinearSVC(penalty="l1"),
    "crammer-singer": lambda: core.LinearSVC(multi_class="crammer_singer"),
    "tube": lambda: core.LinearSVR(epsilon=0.2),
    "squared tube": lambda: core.LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
}
# One for each route: all compiled, the Hessian, its products, and the dual.
SHAPES = [(90, 4), (700, 70), (1000, 260), (40, 2600)]


def problem(model, rows, columns, density=1.0):
    X, y = blobs(rows, columns, 3 if hasattr(model, "multi_class") else 2, spread=columns**0.5)
    X *= (np.random.default_rng(0).random(X.shape) < density) / columns
    joint = getattr(model, "multi_class", "") == "crammer_singer"
    return X, X[:, :3].sum(axis=1) + y if hasattr(model, "epsilon") else y if joint else y % 2


def violation(model, X, y, weights, slack):
    """How far the subgradients at scores within `slack` of the model's stay from holding 0."""
    scaling = model.intercept_scaling * model.fit_intercept
    X = np.column_stack((dense(X), np.full(len(y), scaling)))
    W = np.column_stack(
        (
            np.atleast_2d(model.coef_),
            np.atleast_1d(model.intercept_)
            / (scaling or 1)
            * np.ones(len(np.atleast_2d(model.coef_))),
        )
    )
    scores, prices, sums = X @ W.T, model.C * weights[:, None], None
    if len(W) > 1:
        own = y[:, None] == model.classes_
        rivals = scores + ~own
        high = prices * own
        low = np.where(rivals >= rivals.max(axis=1, keepdims=True) - slack, high - prices, high)
        sums = sp.kron(sp.eye(len(y)), np.ones((1, len(W))))
    else:
        regression = hasattr(model, "epsilon")
        errors = (y if regression else 2.0 * y - 1)[:, None] - scores
        ends = [errors - slack, errors + slack]
        ends = (
            [e - np.clip(e, -model.epsilon, model.epsilon) for e in ends]
            if regression
            else [np.where(y[:, None], e.clip(0), e.clip(None, 0)) for e in ends]
        )
        low, high = (prices * (2 * e if "squared" in model.loss else np.sign(e)) for e in ends)
    least = most = W.T.ravel()
    if getattr(model, "penalty", "") == "l1":
        least, most = np.where(least > 0, 1, -1), np.where(least < 0, -1, 1)
    # The multipliers that are not fixed are looked for by linear programming.
    pulls, one = sp.kron(sp.csr_array(X.T), sp.eye(len(W))), np.ones((least.size, 1))
    found = linprog(
        np.append(np.zeros(low.size), 1),
        sp.block_array([[pulls, -one], [-pulls, -one]]),
        np.concatenate((most, -least)),
        None if sums is None else sp.hstack((sums, np.zeros((len(y), 1)))),
        None if sums is None else np.zeros(len(y)),
        [*zip(low.ravel(), high.ravel(), strict=True), (0, None)],
    )
    return found.fun / np.abs(W).max()


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_the_solution_is_optimal(setup, shape, container):
    model = SETUPS[setup]().set_params(tol=1e-9, C=3, intercept_scaling=2, max_iter=10_000)
    X, y = problem(model, *shape, density=0.3)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    slack = 1e-9 if "squared" in model.loss and setup != "crammer-singer" else 1e-6
    assert violation(model.fit(container(X), y, weights), X, y, weights, slack) < 1e-5
    model.coef_ = model.coef_ * 1.01
    assert violation(model, X, y, weights, slack) > 1e-4


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_badly_scaled_columns_converge_at_the_defaults(setup, fit_intercept):
    model = SETUPS[setup]().set_params(fit_intercept=fit_intercept)
    X, y = problem(model, 500, 6)
    X = X * [1e-3, 1, 10, 1e3, 1e5, 1e7] + [0, 0, 300, 0, 1e5, 0]
    tight = core.clone(model).set_params(tol=1e-9).fit(X, y)
    reached, least = (exact_objective(each, X, y) for each in (model.fit(X, y), tight))
    assert reached == pytest.approx(least, rel=1e-5)
    assert fit_intercept or model.intercept_ == 0


@pytest.mark.parametrize("shape", [(200, 1000), (60, 3000)], ids=str)
def test_a_weak_l1_penalty_on_wide_data_converges_at_the_defaults(shape):
    X = np.random.default_rng(0).normal(size=shape)
    y = (X[:, :5].sum(axis=1) > 0) * 1
    model, tight = (core.LinearSVC(penalty="l1", C=100, tol=tol).fit(X, y) for tol in (1e-4, 1e-8))
    assert np.count_nonzero(model.coef_) <= len(X)
    assert np.abs(model.coef_).sum() == pytest.approx(np.abs(tight.coef_).sum(), rel=1e-3)


def exact_objective(model, X, y):
    """In rational arithmetic, so that no offset can spoil it."""
    rational = np.vectorize(Fraction, otypes=[object])
    W, b = rational(np.atleast_2d(model.coef_)), rational(np.atleast_1d(model.intercept_))
    scores, terms = rational(X) @ W.T + b, np.append(W, b)
    if len(W) > 1:
        own = y[:, None] == model.classes_
        losses = (scores + ~own * 1).max(axis=1) - scores[own]
    else:
        regression = hasattr(model, "epsilon")
        excess = (
            abs(y - scores[:, 0]) - model.epsilon if regression else 1 - (2 * y - 1) * scores[:, 0]
        )
        losses = np.maximum(excess, 0) ** (1 + ("squared" in model.loss))
    sparse = getattr(model, "penalty", "") == "l1"
    return float((abs(terms).sum() if sparse else (terms**2).sum() / 2) + losses.sum())


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("padding", [0, 2600])
def test_two_timestamps_lose_nothing(setup, container, padding):
    """The intercept is penalised, so a shift changes the problem; but it tends to a limit."""
    if setup == "l1" and padding:
        pytest.skip("past 2500 columns, the L1 solver does not centre them")
    model = SETUPS[setup]()
    X, y = problem(model, 80, 4)
    X = np.round(X * 4096) / 1024
    reached = []
    for offset in (1e5, 1.7e9):
        shifted = np.pad(X + np.array([offset, offset, 0, 0]), ((0, 0), (0, padding)))
        model.coef_ = model.fit(container(shifted), y).coef_[..., :4]
        reached.append(exact_objective(model, shifted[:, :4], y))
    assert reached[1] == pytest.approx(reached[0], rel=1e-3)


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_running_out_of_steps_warns(setup, shape):
    model = SETUPS[setup]().set_params(max_iter=1)
    model.C = 100
    with pytest.warns(core.ConvergenceWarning, match="max_iter=1"):
        assert model.fit(*problem(model, *shape)).n_iter_ == 1


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_l1_min_c_is_where_the_first_weight_appears(fit_intercept, classes, container):
    X, y = blobs(classes=classes)
    options = {"fit_intercept": fit_intercept, "intercept_scaling": 3}
    least = core.l1_min_c(container(X), y, **options)
    for factor, empty in ((0.999, True), (1.001, False)):
        model = core.LinearSVC(penalty="l1", C=least * factor, **options).fit(X, y)
        assert (not model.coef_.any() and not np.any(model.intercept_)) is empty


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (core.LinearSVC(penalty="l1", loss="hinge"), "squared_hinge"),
        (core.LinearSVC(penalty="l1", dual=True), "dual=True"),
        (core.LinearSVC(loss="hinge", dual=False), "dual=False"),
        (core.LinearSVR(dual=False), "dual=False"),
        (core.LinearSVC(class_weight={0: 0, 1: 0}), "two or more classes"),
    ],
)
def test_nonsense_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs())


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_overflow_is_refused(setup, shape):
    model = SETUPS[setup]()
    X, y = problem(model, *shape)
    with pytest.raises(core.InputError, match="overflow"):
        model.fit(X * 1e200, y)


def test_sparse_weights_predict_the_same():
    X, y = blobs()
    model = core.LinearSVC(penalty="l1", C=0.05).fit(X, y)
    scores = model.decision_function(X)
    assert sp.issparse(model.sparsify().coef_)
    np.testing.assert_array_equal(model.decision_function(X), scores)
    assert isinstance(model.densify().coef_, np.ndarray)


@pytest.mark.parametrize("C", [1e3, 1e6])
def test_rows_that_contradict_each_other_hide_no_error_in_wide_weights(C):
    rng = np.random.default_rng(0)
    cells = (20_000 ** rng.random((600, 30))).astype(int)
    X = sp.csr_array((rng.random(cells.size), cells.ravel(), np.arange(601) * 30), (600, 20_000))
    y = rng.normal(size=600)
    X, y = sp.vstack((X, X[:60]), "csr"), np.append(y, -y[:60])
    model = core.LinearSVR(C=C, loss="squared_epsilon_insensitive", fit_intercept=False)
    exact = X.T @ np.linalg.solve((X @ X.T).toarray() + np.eye(660) / (2 * C), y)
    assert np.linalg.norm(model.fit(X, y).coef_ - exact) < 1e-3 * np.linalg.norm(exact)


def test_contradictory_labels_on_wide_rows_leave_a_classifier_at_its_optimum():
    rng = np.random.default_rng(0)
    cells = (6000 ** rng.random((400, 6))).astype(int)
    X = sp.csr_array((np.ones(cells.size), cells.ravel(), np.arange(401) * 6), (400, 6000))
    y = np.where(X[:, :20] @ rng.normal(size=20) > 0, 1, -1)
    X, y = sp.vstack((X, X[:20]), "csr"), np.append(y, -y[:20])
    root = np.linalg.cholesky(((X @ X.T).toarray() + 1) * np.outer(y, y) + np.eye(420) / 6e3)
    exact = X.T @ (y * nnls(root.T, np.linalg.solve(root, np.ones(420)), maxiter=10**5)[0])
    found = core.LinearSVC(C=3000).fit(X, y).coef_[0]
    assert np.linalg.norm(found - exact) < 1e-3 * np.linalg.norm(exact)


def test_weights_that_rounding_hides_come_with_a_warning():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(8, 2600)) * 1e5
    X[-1] = X[0]
    with pytest.warns(core.ConvergenceWarning, match="rounding"):
        core.LinearSVR(C=10, loss="squared_epsilon_insensitive").fit(X, rng.normal(size=8))
