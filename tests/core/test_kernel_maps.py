"""The kernel maps and kernel ridge against their own mathematics, with no oracle."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import core
from tests.samples import blobs, dense, kernel_matrix, mixed_density

KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian", "cosine", "chi2", "additive_chi2"]
SETTINGS = {"gamma": 0.2, "coef0": 0.5, "degree": 3}


def shares(rows=200, columns=50):
    X = np.random.default_rng(0).random((rows, columns))
    return X / X.sum(axis=1, keepdims=True)


def errors(model, X, exact):
    features = dense(model.fit_transform(X))
    return features @ features.T - exact


def rows_for(kernel, rows):
    X, y = mixed_density(rows)
    X[3] = 0
    return np.abs(X) if "chi2" in kernel else X, np.sin(X[:, 0]) + y


def skewed(X, c):
    roots = np.sqrt(X + c)
    return (2 * roots[:, None] * roots / (X[:, None] + X + 2 * c)).prod(axis=2)


MAPS = {
    "rbf": (lambda: core.RBFSampler(gamma=10), lambda X: kernel_matrix("rbf", X, X, 10)),
    "skewed": (lambda: core.SkewedChi2Sampler(skewedness=0.03), lambda X: skewed(X, 0.03)),
    "sketch": (
        lambda: core.PolynomialCountSketch(gamma=2.5, coef0=1, degree=3),
        lambda X: kernel_matrix("poly", X, X, 2.5, 1, 3),
    ),
}


@pytest.mark.parametrize("name", MAPS)
def test_a_random_map_converges_on_its_kernel(name):
    make, exact = MAPS[name]
    X = shares(60)
    sizes = [
        np.mean(
            [
                np.square(errors(make().set_params(n_components=n, random_state=seed), X, exact(X)))
                for seed in range(12)
            ]
        )
        for n in (20, 400, 8000)
    ]
    assert sizes[2] < sizes[1] / 4 < sizes[0] / 16
    assert sizes[2] < 5e-4


@pytest.mark.parametrize("gamma", [0.1, 1, 2.5])
@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("coef0", [0, 2.5])
def test_the_count_sketch_is_close_at_5000_components(gamma, degree, coef0):
    X, settings = shares(), {"gamma": gamma, "degree": degree, "coef0": coef0}
    model = core.PolynomialCountSketch(n_components=5000, random_state=42, **settings)
    found = np.abs(errors(model, X, kernel_matrix("poly", X, X, **settings)))
    assert found.mean() < 0.05
    assert found.max() < 0.1


def test_random_waves_are_unbiased_at_1000_components():
    X, model = shares(), core.RBFSampler(gamma=10, n_components=1000, random_state=42)
    assert abs(errors(model, X, kernel_matrix("rbf", X, X, 10)).mean()) < 0.01


def test_the_additive_map_converges_on_its_kernel():
    X = shares(60)
    exact = (2 * X[:, None] * X / (X[:, None] + X)).sum(axis=2)
    sizes = [
        np.abs(
            errors(core.AdditiveChi2Sampler(sample_steps=steps, sample_interval=step), X, exact)
        ).max()
        for steps, step in ((1, None), (3, None), (10, 0.3), (60, 0.1))
    ]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-1] < 1e-7


def test_the_additive_map_keeps_sparse_rows_sparse_and_needs_no_fit():
    X = rows_for("chi2", 50)[0]
    found = core.AdditiveChi2Sampler().transform(sp.csr_array(X))
    assert found.nnz == 3 * np.count_nonzero(X)
    np.testing.assert_array_equal(found.toarray(), core.AdditiveChi2Sampler().fit_transform(X))


def test_nystroem_converges_on_its_kernel():
    X = blobs(300, 3)[0]
    exact = kernel_matrix("rbf", X, X)
    sizes = [
        np.abs(errors(core.Nystroem(gamma=0.2, n_components=n, random_state=0), X, exact)).max()
        for n in (10, 100, 300)
    ]
    assert sizes[2] < 1e-8 < sizes[1] < sizes[0]


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "cosine", "chi2"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("components", [2, 131])
def test_nystroem_is_exact_against_its_landmarks(kernel, container, components):
    X = rows_for(kernel, 700)[0]
    model = core.Nystroem(kernel, n_components=components, random_state=1, **SETTINGS)
    features = model.fit_transform(container(X) if model.accepts.sparse else X)
    chosen = model.component_indices_
    np.testing.assert_allclose(
        features @ features[chosen].T, kernel_matrix(kernel, X, X[chosen]), atol=1e-7
    )


def test_nystroem_takes_a_precomputed_kernel_or_a_function():
    X, options = blobs(60)[0], {"n_components": 15, "random_state": 0}
    expected = core.Nystroem(gamma=0.2, **options).fit(X[:40]).transform(X)
    K = kernel_matrix("rbf", X, X[:40])
    given = core.Nystroem("precomputed", **options).fit(K[:40])
    called = core.Nystroem(lambda a, b, rate: np.exp(-rate * ((a - b) ** 2).sum()), **options)
    called.set_params(kernel_params={"rate": 0.2}).fit(X[:40])
    named = core.Nystroem(kernel_params={"gamma": 0.2}, **options).fit(X[:40])
    for found in (given.transform(K), called.transform(X), named.transform(X)):
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_a_heavy_row_is_a_likelier_landmark():
    X, weights = blobs(1000)[0], np.where(np.arange(1000) < 100, 27.0, 1.0)
    chosen = core.Nystroem(n_components=40, random_state=0).fit(X, None, weights).component_indices_
    assert 22 < (chosen < 100).sum() < 38


def test_single_precision_nystroem_stays_accurate_on_a_near_singular_kernel():
    X = blobs(400, 2)[0].astype(np.float32)
    found = errors(core.Nystroem(gamma=0.02, random_state=0), X, kernel_matrix("rbf", X, X, 0.02))
    assert np.abs(found).max() < 1e-5


def test_waves_lose_nothing_to_an_offset():
    X = np.round(blobs(40)[0] * 1024) / 1024 + 1.7e9
    model = core.RBFSampler(n_components=37, random_state=0).fit(X)
    angles = X.astype(np.longdouble) @ model.random_weights_ + model.random_offset_
    np.testing.assert_allclose(model.transform(X), np.cos(angles) * (2 / 37) ** 0.5, atol=2e-6)


@pytest.mark.parametrize(
    "model",
    [
        core.AdditiveChi2Sampler(),
        core.SkewedChi2Sampler(skewedness=2),
        core.Nystroem("chi2", n_components=3),
        core.KernelRidge(kernel="additive_chi2"),
    ],
)
def test_a_negative_value_is_refused_by_row_and_column(model):
    X, y = shares(20, 4), np.arange(20)
    bad = X.copy()
    bad[7, 2] = -2
    with pytest.raises(core.InputError, match=r"-2.0 is in row 7 .*column 2"):
        model.fit(bad, y)
    with pytest.raises(core.InputError, match=r"-2.0 is in row 7 .*column 2"):
        getattr(model.fit(X, y), "predict" if model.needs_target else "transform")(bad)


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("rows", "targets"), [(45, 1), (400, 3), (45, 12)])
def test_ridge_solves_its_equations(kernel, container, fit_intercept, rows, targets):
    X, y = rows_for(kernel, rows)
    K = kernel_matrix("rbf" if kernel == "precomputed" else kernel, X, X)
    Y, alphas = y[:, None] ** np.arange(1, targets + 1) % 3, np.geomspace(0.3, 7, targets)
    weights = np.random.default_rng(0).integers(0, 4, rows)
    model = core.KernelRidge(alphas, kernel=kernel, fit_intercept=fit_intercept, **SETTINGS)
    X = K if kernel == "precomputed" else X
    X = container(X) if model.accepts.sparse else X
    dual, found = model.fit(X, Y, weights).dual_coef_, model.predict(X)
    np.testing.assert_allclose(found, K @ dual + model.intercept_, atol=1e-7)
    np.testing.assert_allclose(weights[:, None] * (Y - found), alphas * dual, atol=1e-7)
    np.testing.assert_allclose(
        dual.sum(axis=0) if fit_intercept else model.intercept_, 0, atol=1e-7
    )


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_a_singular_system_gets_the_least_squares_fit(kernel, fit_intercept):
    X, y = blobs(4, 6)
    model = core.KernelRidge(0, kernel=kernel, fit_intercept=fit_intercept)
    with pytest.warns(UserWarning, match="singular"):
        model.fit(np.vstack([X, X]), np.append(y, y + 4), [1] * 4 + [3] * 4)
    np.testing.assert_allclose(model.predict(X), y + 3, atol=1e-8)


@pytest.mark.parametrize("columns", [3, 30])
def test_linear_ridge_loses_nothing_to_two_timestamps(columns):
    X, y = blobs(40, columns)
    X = np.round(X * 1024) / 1024
    shifted = [X + offset * (np.arange(columns) < 2) for offset in (1e6, 1.7e9)]
    near, far = (core.KernelRidge().fit(rows, y).predict(rows) for rows in shifted)
    np.testing.assert_allclose(far, near, atol=1e-4)


def test_a_fractional_degree_is_a_power():
    X, y = shares(30, 4), np.arange(30.0)
    model = core.KernelRidge(kernel="poly", degree=2.5, gamma=3).fit(X, y)
    expected = kernel_matrix("poly", X, X, 3, 1, 2.5) @ model.dual_coef_
    np.testing.assert_allclose(model.predict(X), expected)


@pytest.mark.parametrize(
    "model",
    [core.KernelRidge(kernel="rbf"), core.SVR(kernel=np.dot), core.Nystroem(n_components=10**6)],
    ids=lambda model: type(model).__name__,
)
def test_a_matrix_that_cannot_fit_is_refused_before_it_is_made(model):
    X = np.zeros((10**6, 1))
    with pytest.raises(
        core.TooLargeError, match=r"1,000,000 x 1,000,000 .* [48],?0*,?000.0 GB.*Nystroem"
    ):
        model.fit(X, X[:, 0])


def test_linear_ridge_needs_no_such_matrix():
    X = np.random.default_rng(0).normal(size=(10**6, 2))
    assert core.KernelRidge().fit(X, X @ [1, 2]).predict([[1, 1]]) == pytest.approx(3, abs=1e-4)


def test_predictions_are_made_in_tiles():
    X, y = blobs(60_000, 3)
    chain = core.make_pipeline(core.Nystroem(n_components=400), core.LinearSVC())
    for model in (core.KernelRidge(kernel="rbf"), chain):
        whole = model.fit(X[:800], y[:800]).predict(X[-50:])
        model.predict(X)  # so that nothing is compiled while memory is traced
        tracemalloc.start()
        found = model.predict(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 50e6
        np.testing.assert_allclose(found[-50:], whole)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (core.KernelRidge([1, 2]), "2 values for 1 target"),
        (core.KernelRidge(kernel_params={"rate": 1}), "kernel_params"),
        (core.Nystroem(kernel_params={"gamma": -1}), "kernel_params"),
        (core.Nystroem("precomputed", gamma=1), "gamma"),
        (core.KernelRidge(kernel="precomputed"), "square"),
        (core.KernelRidge(kernel="poly", gamma=1e3, degree=900), "overflow"),
        (core.AdditiveChi2Sampler(sample_steps=4), "sample_interval"),
    ],
)
def test_nonsense_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(shares(120, 3), np.arange(120))
