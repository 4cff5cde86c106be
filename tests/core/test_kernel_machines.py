"""NuSVC, SVR, NuSVR and OneClassSVM against their own mathematics, with no oracle."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import core
from tests.samples import blobs, dense, kernel_matrix, mixed_density

pytestmark = pytest.mark.filterwarnings("error::core.ConvergenceWarning")
MACHINES = ["NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def target(name, X, y):
    noise = np.random.default_rng(1).normal(size=len(y))
    return np.sin(X[:, 0]) + 0.5 * X[:, 1] + y + noise if name.endswith("SVR") else y


def assert_optimal(model, K, y, weights):
    """The Karush-Kuhn-Tucker conditions, from the kernel matrix K; returns the scores."""
    name, tol, dual = type(model).__name__, model.tol * (1 + 1e-6), np.zeros(len(K))
    dual[model.support_] = dense(model.dual_coef_)[0]
    scores, total = K @ dual + model.intercept_, weights.sum()
    if name == "OneClassSVM":
        size, caps, excess = dual, weights, -scores
        assert dual.sum() == pytest.approx(model.nu * total)
    elif name == "NuSVC":  # the weights are scaled to a margin of 1
        signs = np.where(y == model.classes_[1], 1, -1)
        size, excess = dual * signs, 1 - signs * scores
        caps = weights * size.sum() / (model.nu * total)
    else:
        size, caps, errors = np.abs(dual), model.C * weights, y - scores
        free = (size > 0) & (size < caps * (1 - 1e-9))
        epsilon = model.epsilon if name == "SVR" else np.abs(errors[free]).mean()
        excess = np.where(dual, errors * np.sign(dual), np.abs(errors)) - epsilon
        if name == "NuSVR":  # a tube without width may leave some of the mass unused
            share = size.sum() / (model.C * model.nu * total)
            assert share == pytest.approx(1) or (share < 1 and epsilon < tol)
    assert name == "OneClassSVM" or abs(dual.sum()) < 1e-9 * np.abs(dual).sum()
    assert ((size >= 0) & (size <= caps * (1 + 1e-9))).all()
    assert (excess[size < caps * (1 - 1e-9)] <= tol).all()
    assert (excess[size > 0] >= -tol).all()
    return scores


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("rows", [43, 2200])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_the_solution_is_optimal(name, kernel, rows, container):
    X, y = mixed_density(rows)
    y, weights = target(name, X, y), np.random.default_rng(0).uniform(0.5, 2, rows)
    gamma = 0.2 if kernel == "rbf" else 0.02
    model = core.ESTIMATORS[name](kernel=kernel, gamma=gamma, coef0=0.5)
    model.fit(container(X), y, weights)
    scores = assert_optimal(model, kernel_matrix(kernel, X, X, gamma), y, weights)
    for queries in (X, sp.csr_array(X)):
        np.testing.assert_allclose(scores_of(model, queries), scores, atol=1e-8)


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("rows", [50, 2100])
def test_a_precomputed_or_callable_kernel_gives_the_same_machine(name, rows):
    X, y = blobs(rows, classes=2, spread=2)
    y, K, cls = target(name, X, y), kernel_matrix("rbf", X, X), core.ESTIMATORS[name]
    given = cls(kernel="precomputed").fit(K, y)
    scores = assert_optimal(given, K, y, np.ones(rows))
    np.testing.assert_allclose(scores_of(given, K), scores, atol=1e-9)
    called = cls(kernel=lambda A, B: kernel_matrix("rbf", A, B)).fit(X, y)
    np.testing.assert_allclose(scores_of(called, X), scores, atol=1e-9)


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("options", [{"shrinking": False}, {"cache_size": 0.05}])
def test_memory_and_shrinking_change_only_the_route(name, options):
    X, y = blobs(2200, classes=2, spread=2)
    model = core.ESTIMATORS[name](gamma=0.2, **options).fit(X, y := target(name, X, y))
    assert_optimal(model, kernel_matrix("rbf", X, X), y, np.ones(len(X)))


@pytest.mark.parametrize("name", MACHINES)
def test_cache_size_bounds_the_memory(name):
    X, y = blobs(8000, 10, 2, spread=3)
    model = core.ESTIMATORS[name](cache_size=8).fit(X[:2500], (y := target(name, X, y))[:2500])
    scores_of(model, X)
    tracemalloc.start()
    scores_of(model.fit(X, y), X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20 + 14 * X.nbytes


@pytest.mark.parametrize("name", MACHINES)
def test_running_out_of_steps_warns(name):
    with pytest.warns(core.ConvergenceWarning, match="max_iter=2"):
        assert core.ESTIMATORS[name](max_iter=2).fit(*blobs()).fit_status_ == 1


@pytest.mark.parametrize("name", ["NuSVC", "OneClassSVM"])
@pytest.mark.parametrize(("rows", "classes"), [(60, 2), (60, 3), (2200, 2)])
def test_a_tiny_nu_gives_the_hard_margin(name, rows, classes):
    X, y = blobs(rows, classes=classes, spread=0.3)
    tiny, tight = (
        core.ESTIMATORS[name](nu=nu, tol=tol, gamma=0.05).fit(X, y)
        for nu, tol in ((1e-9, 1e-3), (0.5 / rows, 1e-9))
    )
    scale = 1 if name == "NuSVC" else 1e-9 * rows / 0.5
    expected = tight.decision_function(X)
    np.testing.assert_allclose(
        tiny.decision_function(X) / scale, expected, atol=0.02 * np.abs(expected).max()
    )


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_neither_the_unit_nor_an_offset_of_y_matters(name):
    X, y = blobs()
    y, unit = np.round(target(name, X, y) * 1024) / 1024, 2.0**-30
    plain = core.ESTIMATORS[name]().fit(X, y).predict(X)
    small = core.ESTIMATORS[name](C=unit, **({"epsilon": 0.1 * unit} if name == "SVR" else {}))
    np.testing.assert_allclose(small.fit(X, y * unit).predict(X) / unit, plain, atol=0.01)
    shifted = core.ESTIMATORS[name]().fit(X, y + 1.7e9).predict(X) - 1.7e9
    np.testing.assert_allclose(shifted, plain, atol=1e-6)


@pytest.mark.parametrize("nu", [0.001, 0.05, 0.5, 1])
def test_at_most_nu_of_the_rows_are_outliers(nu):
    X, _ = blobs(400, 20)
    model = core.OneClassSVM(nu=nu)
    assert (model.fit_predict(X) == -1).mean() <= nu <= model.support_.size / len(X)
    np.testing.assert_array_equal(model.predict(X) == 1, model.decision_function(X) > 0)
    np.testing.assert_allclose(
        model.score_samples(X),
        kernel_matrix("rbf", X, X[model.support_], 1 / 20 / X.var()) @ model.dual_coef_[0],
    )


def test_class_weight_in_nusvc_is_a_weight_on_the_rows():
    X, y = blobs(spread=2)
    by_class = core.NuSVC(nu=0.4, gamma=0.1, tol=1e-9, class_weight={1: 3}).fit(X, y)
    by_row = core.NuSVC(nu=0.4, gamma=0.1, tol=1e-9).fit(X, y, np.where(y == 1, 3, 1))
    np.testing.assert_allclose(
        by_class.decision_function(X), by_row.decision_function(X), atol=1e-6
    )
    plain = core.NuSVC(nu=0.4, gamma=0.1).fit(X, y)
    with pytest.warns(UserWarning, match="at most 0.0952"):
        heavy = core.NuSVC(gamma=0.1, class_weight={1: 20}).fit(X, y)
    assert (heavy.predict(X) == 1).sum() > (plain.predict(X) == 1).sum()


def test_an_infeasible_nu_is_refused_with_the_largest_that_works():
    X, y = blobs(100)[0], np.arange(100) < 7
    with pytest.raises(core.ParameterError, match=r"class True .* at most 0\.14\."):
        core.NuSVC().fit(X, y)
    for model in (core.NuSVC(nu=0.14), core.NuSVC(class_weight="balanced")):
        assert np.isfinite(model.fit(X, y).decision_function(X)).all()


def test_a_nu_that_leaves_no_margin_warns():
    X, y = blobs(400, 2, 2, spread=9)
    with pytest.warns(core.ConvergenceWarning, match="raise nu"):
        model = core.NuSVC(kernel="linear", nu=0.05).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("rows", [1, 6])
def test_identical_rows_are_fitted(name, rows):
    model = core.ESTIMATORS[name]().fit(np.ones((rows, 2)), np.ones(rows))
    np.testing.assert_allclose(model.predict(np.ones((60, 2))), 1)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "LinearSVC"])
def test_asking_for_probabilities_says_how_to_get_them(name):
    advice = rf"CalibratedClassifierCV\({name}\(\)\)"
    with pytest.raises(AttributeError, match=advice):
        core.make_pipeline(core.ESTIMATORS[name]()).fit(*blobs()).predict_proba([[0] * 5])
    with pytest.raises(core.ParameterError, match=advice):
        core.ESTIMATORS[name](probability=True)
