"""SVC against its own mathematics, with no oracle."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

import core
from tests.samples import blobs, dense, kernel_matrix, mixed_density

KERNELS = {name: partial(kernel_matrix, name) for name in ("linear", "poly", "rbf", "sigmoid")}


def assert_optimal(model, X, y, kernel, caps):
    """The Karush-Kuhn-Tucker conditions of a two-class fit, from kernel values computed here."""
    X, signs = dense(X), np.where(y == model.classes_[1], 1, -1)
    signed = np.zeros(len(X))
    signed[model.support_] = dense(model.dual_coef_)[0]
    scores = kernel(X, X[model.support_]) @ signed[model.support_] + model.intercept_
    alpha, margins = signed * signs, scores * signs
    assert abs(signed.sum()) < 1e-8
    assert ((alpha >= 0) & (alpha <= caps)).all()
    assert (margins[alpha < caps] >= 1 - model.tol).all()
    assert (margins[alpha > 0] <= 1 + model.tol).all()
    return scores


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rows", [37, 2600])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_the_solution_is_optimal(kernel, rows, container):
    X, y = mixed_density(rows)
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    model = core.SVC(kernel=kernel, gamma=0.2, coef0=0.5, C=2).fit(container(X), y, weights)
    scores = assert_optimal(model, X, y, KERNELS[kernel], 2 * weights)
    for queries in (X, sp.csr_array(X)):
        np.testing.assert_allclose(model.decision_function(queries), scores, atol=1e-8)


@pytest.mark.parametrize("columns", [4, 150])
@pytest.mark.parametrize(
    "options", [{}, {"shrinking": False}, {"cache_size": 1}, {"cache_size": 0.05}]
)
def test_memory_and_shrinking_change_only_the_route(columns, options):
    X, y = blobs(3000, columns, 2, spread=columns**0.5)
    X /= columns * 0.5
    model = core.SVC(gamma=0.2, C=30, **options).fit(X, y)
    assert_optimal(model, X, y, KERNELS["rbf"], 30)


@pytest.mark.parametrize("rows", [50, 2600])
def test_a_precomputed_or_callable_kernel_gives_the_same_machine(rows):
    X, y = blobs(rows, classes=2)
    rbf = KERNELS["rbf"]
    given = core.SVC(kernel="precomputed").fit(rbf(X, X), y)
    scores = assert_optimal(given, X, y, rbf, 1)
    np.testing.assert_allclose(given.decision_function(rbf(X, X)), scores, atol=1e-9)
    np.testing.assert_allclose(
        core.SVC(kernel=rbf).fit(X, y).decision_function(X), scores, atol=1e-9
    )


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("share", [0.5, 0.05])
def test_rows_far_apart_in_one_column_lose_nothing(container, share):
    X, y = mixed_density(300)
    X[:, -1] = 1.7e9 * (np.arange(300) < share * 300)
    model = core.SVC(gamma=0.2).fit(container(X), y)
    scores = assert_optimal(model, X, y, KERNELS["rbf"], 1)
    np.testing.assert_allclose(model.decision_function(container(X)), scores, atol=1e-9)


def test_columns_that_no_support_vector_holds_still_count_in_the_distance():
    X, y = mixed_density(200)
    model = core.SVC(gamma=0.2).fit(sp.csr_array(X), y)
    X[:, -1] = 1.5
    expected = KERNELS["rbf"](X, dense(model.support_vectors_)) @ dense(model.dual_coef_)[0]
    np.testing.assert_allclose(
        model.decision_function(sp.csr_array(X)), expected + model.intercept_
    )


@pytest.mark.parametrize(("classes", "columns", "C"), [(2, 2, 1), (2, 40, 1e3), (3, 300, 1)])
def test_labels_follow_the_exact_scores_even_a_hair_from_the_boundary(classes, columns, C):
    X, y = blobs(600, columns, classes, spread=columns**0.5)
    model = core.SVC(C=C, decision_function_shape="ovo").fit(X, y)

    def exact(rows):
        return np.concatenate([model.predict(row[None]) for row in rows])

    labels = exact(X)
    near, far = X[labels == 0][:30], X[labels == 1][:30]
    for _ in range(30):
        middle = (near + far) / 2
        same = (exact(middle) == 0)[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    rows = np.vstack([near, far, X, X * 1e30])
    np.testing.assert_array_equal(model.predict(rows), exact(rows))


def test_cache_size_bounds_the_memory():
    X, y = blobs(12_000, 10, 2, spread=3)
    model = core.SVC(cache_size=8, C=10).fit(X[:3000], y[:3000])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20 + 10 * X.nbytes


def test_running_out_of_steps_warns():
    with pytest.warns(core.ConvergenceWarning, match="max_iter=5"):
        model = core.SVC(max_iter=5).fit(*blobs())
    assert (model.fit_status_, model.n_iter_.tolist()) == (1, [5, 5, 5])


@pytest.mark.parametrize("rows", [100, 2500])
def test_a_tolerance_below_rounding_ends_with_a_warning(rows):
    with pytest.warns(core.ConvergenceWarning, match="rounding"):
        core.SVC(tol=1e-300).fit(*blobs(rows, classes=2))


def test_progress_moves_through_a_pipeline():
    seen = []
    with core.report_progress(seen.append):
        core.make_pipeline(core.StandardScaler(), core.SVC()).fit(*blobs(5000, classes=2, spread=2))
    assert 0 <= min(seen) < 0.3 < 0.7 < max(seen) <= 1


def test_a_class_weight_of_zero_deletes_the_class():
    X, y = blobs()
    model = core.SVC(class_weight={1: 0}, gamma=0.2).fit(X, y)
    without = core.SVC(gamma=0.2).fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == [0, 2]
    np.testing.assert_allclose(model.decision_function(X), without.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"kernel": "precomputed"}, np.ones((4, 3)), "square"),
        ({"kernel": "precomputed"}, np.triu(np.ones((4, 4))), "symmetric"),
        ({"kernel": lambda A, B: A}, np.ones((4, 3)), "shape"),
        ({"class_weight": {"zero": 2}}, np.eye(4), "'zero'"),
        ({"kernel": "poly", "gamma": 1e3, "degree": 900}, np.eye(4), "overflow"),
        ({"kernel": "linear"}, np.eye(4) * 1e200, "overflow"),
        ({"C": 0}, np.eye(4), "C must be a number above 0"),
        ({"C": np.inf}, np.eye(4), "C must be"),
    ],
)
def test_nonsense_is_refused(params, X, message):
    with pytest.raises(ValueError, match=message):
        core.SVC(**params).fit(X, [0, 0, 1, 1])


def test_one_wild_row_does_not_spoil_a_linear_fit():
    X, y = blobs(200, classes=2)
    plain = core.SVC(kernel="linear", tol=1e-6).fit(X, y)
    wild = core.SVC(kernel="linear", tol=1e-6).fit(np.vstack([X, 1e9 * plain.coef_]), [*y, 1])
    np.testing.assert_allclose(wild.decision_function(X), plain.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("rows", [200, 2500])
def test_badly_scaled_columns_are_solved_in_few_steps(rows):
    X, y = blobs(rows, classes=2, spread=2)
    X *= [1, 10, 100, 1000, 0.1]
    model = core.SVC(kernel="linear", max_iter=2000 * rows).fit(X, y)
    assert_optimal(model, X, y, KERNELS["linear"], 1)


def test_a_machine_without_support_vectors_still_predicts():
    X, y = blobs()
    assert len(set(core.SVC(tol=3).fit(X, y).predict(X))) == 1


def test_identical_rows_are_fitted():
    model = core.SVC().fit(np.ones((6, 2)), [0, 1, 1, 1, 1, 0])
    assert model.predict([[1, 1]]).tolist() == [1]
