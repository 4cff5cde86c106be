"""The linear regressions and the forests, against the mathematics."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import core
from tests.samples import blobs, real_file


def test_least_squares_has_the_published_prostate_error():
    table = pd.read_csv(real_file("prostate.data"), sep="\t", index_col=0)
    X, y, train = table.loc[:, "lcavol":"pgg45"], table["lpsa"], table["train"] == "T"
    errors = core.Ridge(alpha=0).fit(X[train], y[train]).predict(X[~train]) - y[~train]
    assert np.mean(errors**2) == pytest.approx(0.521274, abs=5e-7)


@pytest.mark.parametrize("shape", [(60, 8), (8, 30)])
def test_of_many_solutions_the_shortest_is_taken(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape) * np.geomspace(0.1, 10, shape[1]), rng.normal(size=shape[0])
    X[:, 0], X[:, 1] = X[:, 2] - 2 * X[:, 3], 5.0
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-12) @ (y - y.mean())
    assert_allclose(core.Ridge(alpha=0).fit(X, y).coef_, expected, atol=1e-9)
    assert_allclose(core.Ridge(alpha=1e-13).fit(X, y).coef_, expected, atol=1e-9)


def test_a_badly_conditioned_polynomial_is_recovered():
    x = np.linspace(1, 2, 200)
    X = x[:, np.newaxis] ** np.arange(1, 9) * 10.0 ** np.arange(-12, 12, 3)
    coefficients = 10.0 ** -np.arange(-12, 12, 3)
    assert_allclose(core.Ridge(alpha=0).fit(X, X @ coefficients).coef_, coefficients, rtol=1e-3)


def rows_of(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "sparse":
        X = sp.random_array((900, 4000), density=0.01, rng=rng, format="lil")
        X[:, 0] = 1.7e9 + rng.integers(0, 5, (900, 1))
        return X.tocsr(), X[:, 1:300].sum(axis=1) + rng.normal(size=900), rng.random(900)
    rows, columns = (60, 400) if kind == "wide" else (300, 40)
    X = rng.normal(size=(rows, columns))
    X = X if kind == "wide" else (0.01 * X + X[:, :1]) * np.geomspace(0.1, 100, columns)
    return X, X[:, :5] @ rng.normal(size=5) + rng.normal(size=rows), rng.random(rows)


@pytest.mark.parametrize("kind", ["correlated", "wide", "sparse"])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "model",
    [core.Lasso(0.003), core.ElasticNet(0.003), core.ElasticNet(0.01, l1_ratio=0), core.Ridge(0.5)],
)
@pytest.mark.filterwarnings("error")
def test_the_default_tolerance_reaches_the_optimum(model, kind, seed):
    X, y, weights = rows_of(kind, seed)
    w, share = model.fit(X, y, weights).coef_, getattr(model, "l1_ratio", 0)
    alpha = model.alpha * (1 if isinstance(model, core.Ridge) else weights.sum())
    centred = X.toarray() if sp.issparse(X) else X
    centred = centred - np.average(centred, 0, weights)
    errors = y - np.average(y, weights=weights) - centred @ w
    assert_allclose(errors, y - model.predict(X), atol=1e-3)
    slopes = (weights * errors) @ centred - alpha * (1 - share) * w
    excess = np.where(
        w, np.abs(slopes - alpha * share * np.sign(w)), np.abs(slopes) - alpha * share
    )
    scales = np.sqrt(weights @ centred**2 + alpha * (1 - share)) * np.sqrt(weights @ y**2)
    assert (excess <= 1e-4 * scales).all()


def test_a_lasso_out_of_sweeps_warns():
    with pytest.warns(core.ConvergenceWarning):
        core.Lasso(1e-3, max_iter=1).fit(*rows_of("wide", 0))


@pytest.mark.parametrize(
    "model", [core.RandomForestClassifier(criterion="entropy"), core.RandomForestRegressor()]
)
def test_a_forest_on_sparse_columns_is_the_one_on_dense(model):
    rng = np.random.default_rng(0)
    share = np.r_[np.full(5, 0.7), np.full(4995, 0.004)]
    X = np.round(rng.normal(size=(900, 5000)), 1) * (rng.random((900, 5000)) < share)
    y = (X[:, :3].sum(axis=1) > 0) + (X[:, 5:900].sum(axis=1) > 0) * 1
    X[rng.random(900) < 0.1, 0] = np.nan
    model.set_params(n_estimators=3, max_features=0.1, min_samples_leaf=2, random_state=0)
    dense, sparse = (core.clone(model).fit(rows, y) for rows in (X, sp.csr_array(X)))
    assert_allclose(sparse.feature_importances_, dense.feature_importances_, atol=1e-12)
    assert_allclose(sparse.predict(sp.csr_array(X[::-1] * 0.9)), dense.predict(X[::-1] * 0.9))


def test_a_forest_parts_timestamps_and_learns_from_gaps():
    y = np.arange(200) // 50
    X = np.where(y == 2, np.nan, 1.7e9 + np.arange(200) / 100)[:, np.newaxis]
    whole = {"n_estimators": 2, "bootstrap": False}
    assert_array_equal(core.RandomForestClassifier(**whole).fit(X, y).predict(X), y)
    assert_array_equal(core.RandomForestRegressor(**whole).fit(X, 1e9 + y).predict(X), 1e9 + y)


def test_a_forest_of_constant_columns_gives_the_shares():
    forest = core.RandomForestClassifier(3, bootstrap=False).fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert_allclose(forest.predict_proba([[0, 5]]), [[0.25, 0.75]])
    assert not forest.feature_importances_.any()


def test_large_weights_leave_the_trees_different():
    X, y = blobs(spread=2)
    forest = core.RandomForestClassifier(oob_score=True, random_state=0)
    assert forest.fit(X, y, np.full(len(y), 1e5)).oob_score_ == pytest.approx(
        core.clone(forest).fit(X, y).oob_score_
    )


@pytest.mark.parametrize("alpha", [1, 1e-3, 1e-7])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(300, 4000), (1500, 900)])
def test_sparse_ridge_leaves_no_weight_that_only_a_weak_penalty_objects_to(shape, intercept, alpha):
    rng = np.random.default_rng(0)
    cells = (shape[1] ** rng.random((shape[0], 6))).astype(int)
    X = sp.csr_array((rng.random(cells.size), cells.ravel(), np.arange(shape[0] + 1) * 6), shape)
    X = sp.hstack((X, 3 * X[:, :40], 1e3 + rng.normal(size=(shape[0], 1))), "csr")
    y, weights = rng.normal(size=shape[0]), rng.integers(1, 4, shape[0])
    model = core.Ridge(alpha, fit_intercept=intercept)
    exact = core.clone(model).fit(X.toarray(), y, weights).coef_
    assert model.fit(X, y, weights).solver_ == "sparse_cg"
    assert np.linalg.norm(model.coef_ - exact) < 2e-3 * np.linalg.norm(exact)


def test_a_tall_lasso_with_dependent_columns_is_the_one_on_sparse_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 150))
    X[:, :5], X[:, 5] = np.eye(5)[rng.integers(0, 5, len(X))], 7.0
    y = X[:, :9] @ rng.normal(size=9) + rng.normal(size=len(X))
    dense, sparse = (core.ElasticNet(0.02, tol=1e-9).fit(own, y) for own in (X, sp.csr_array(X)))
    assert_allclose(dense.coef_, sparse.coef_, atol=1e-8)
    assert dense.coef_[5] == 0


def test_positive_weights_of_constant_columns_are_zero():
    model = core.Ridge(0, positive=True).fit(np.ones((50, 3)), np.full(50, 2.0))
    assert (model.coef_.tolist(), model.intercept_) == ([0, 0, 0], 2)


@pytest.mark.parametrize("rows", [6, 40])
@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("unit", [2.0**20, 2.0**50, 2.0**-40])
def test_huge_or_tiny_columns_that_add_up_leave_the_others_their_weights(rows, alpha, unit):
    rng = np.random.default_rng(0)
    small, whole = rng.normal(size=(rows, 5)), rng.integers(-99, 99, (rows, 2)) * unit
    X = np.column_stack((whole, small, whole.sum(axis=1), 2 * small[:, 0], whole[:, 0]))
    y = rng.normal(size=rows)
    A, b = (own - own.sum(axis=0) / rows for own in map(np.vectorize(Fraction), (X, y)))
    penalty = Fraction(alpha or 1e-70) * np.eye(X.shape[1], dtype=object)
    system = np.column_stack((A.T @ A + penalty, A.T @ b))
    for k, row in enumerate(system):
        row /= row[k]
        system -= np.outer(system[:, k] * (np.arange(len(system)) != k), row)
    found, exact = core.Ridge(alpha).fit(X, y).coef_, system[:, -1].astype(float)
    assert_allclose(found * X.std(axis=0), exact * X.std(axis=0), atol=1e-10)
