"""The SVMs, kernel maps, kernel ridge, calibration and splitters beside scikit-learn's."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import compose, frozen, linear_model, model_selection, pipeline, preprocessing, svm
from sklearn.utils import all_estimators
from threadpoolctl import threadpool_info, threadpool_limits

import core
from tests.samples import answers, assert_same_answers, blobs, dense, mixed_density

THEIRS = dict(all_estimators())
containers = pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])


def both(name, X, y=None, weights=None, /, **params):
    extra = {} if weights is None else {"sample_weight": weights}
    return (cls(**params).fit(X, y, **extra) for cls in (core.ESTIMATORS[name], THEIRS[name]))


def assert_same_attributes(ours, theirs, names, tolerance):
    for name in names:
        mine, other = (dense(getattr(model, name)) for model in (ours, theirs))
        assert mine.shape == other.shape, name
        np.testing.assert_allclose(mine, other, tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@containers
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "classes"), [("NuSVC", 2), ("NuSVC", 4), ("SVR", 2), ("NuSVR", 2), ("OneClassSVM", 2)]
)
def test_kernel_machines(name, classes, kernel, container, weighted):
    X, y = blobs(241, 8, classes)
    X, y = container(X + 0.7), np.sin(X[:, 0]) + y if name.endswith("SVR") else y
    weights = np.random.default_rng(0).uniform(0.5, 2, 241) if weighted else None
    options = {"gamma": 0.002 if kernel == "sigmoid" else 0.05, "coef0": 0.3, "tol": 1e-7}
    options |= {"decision_function_shape": "ovo"} if name == "NuSVC" else {}
    ours, theirs = both(name, X, y, weights, kernel=kernel, **options)
    method = "predict" if name.endswith("SVR") else "decision_function"
    expected = getattr(theirs, method)(X)
    np.testing.assert_allclose(getattr(ours, method)(X), expected, atol=2e-3)
    clear = np.abs(expected.reshape(241, -1)).min(axis=1) > 2e-3
    np.testing.assert_allclose(ours.predict(X)[clear], theirs.predict(X)[clear], atol=2e-3)
    shared = ["intercept_", *["coef_"] * (kernel == "linear"), *["offset_"] * (name[0] == "O")]
    shared += ["support_", "n_support_", "dual_coef_"] * (kernel == "rbf")
    assert_same_attributes(ours, theirs, shared, 2e-3)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_kernel_machines_on_the_large_solver_at_the_default_tolerance(name):
    X, y = blobs(2300, 8, 2, spread=2)
    ours, theirs = both(name, X, y)
    method = "predict" if name.endswith("SVR") else "decision_function"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=5e-3)


@containers
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {"dual": False},
        {"dual": True, "class_weight": {1: 3}},
        {"loss": "hinge", "class_weight": "balanced"},
        {"penalty": "l1", "intercept_scaling": 4},
        {"multi_class": "crammer_singer", "class_weight": {0: 2}},
    ],
    ids=str,
)
def test_linear_svc(container, classes, fit_intercept, options):
    X, y = blobs(100, 6, classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, 100)
    options = options | {"C": 0.2, "tol": 1e-8, "max_iter": 10**6, "fit_intercept": fit_intercept}
    ours, theirs = both("LinearSVC", container(X), y, weights, **options)
    assert_same_answers(answers(ours, container(X)), answers(theirs, X), 1e-4)
    assert_same_attributes(ours, theirs, ["coef_", "intercept_"], 1e-4)


@containers
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("epsilon", [0, 0.4])
def test_linear_svr(container, loss, epsilon):
    X, y = blobs(100, 6)
    options = {"loss": loss, "epsilon": epsilon, "C": 0.2, "tol": 1e-9, "max_iter": 10**6}
    ours, theirs = both("LinearSVR", container(X), y + X[:, 0], 1.0 + y, **options)
    assert_same_answers(answers(ours, container(X)), answers(theirs, X), 1e-4)
    assert_same_attributes(ours, theirs, ["coef_", "intercept_"], 1e-4)


@pytest.mark.parametrize("loss", ["squared_hinge", "log"])
def test_l1_min_c(loss):
    X, y = blobs()
    assert core.l1_min_c(X, y, loss=loss) == pytest.approx(svm.l1_min_c(X, y, loss=loss))


PAIRWISE = [
    "linear",
    "polynomial",
    "rbf",
    "sigmoid",
    "laplacian",
    "cosine",
    "chi2",
    "additive_chi2",
]


@containers
@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RBFSampler", {"gamma": "scale", "n_components": 531}),
        ("RBFSampler", {"n_components": 3}),
        ("RBFSampler", {"n_components": 6}),
        ("SkewedChi2Sampler", {"skewedness": 0.5}),
        *(("AdditiveChi2Sampler", {"sample_steps": steps}) for steps in (1, 2, 3)),
        ("PolynomialCountSketch", {"n_components": 37, "gamma": 0.3}),
        ("PolynomialCountSketch", {"degree": 3, "coef0": 2, "gamma": 0.1}),
        ("PolynomialCountSketch", {"degree": 1}),
        *(("Nystroem", {"kernel": kernel, "n_components": 12}) for kernel in PAIRWISE),
    ],
    ids=str,
)
def test_a_map_gives_the_same_features_from_the_same_seed(name, options, kind, container):
    X = np.abs(mixed_density(100)[0]).astype(kind)
    options = options | ({} if name == "AdditiveChi2Sampler" else {"random_state": 3})
    X = container(X) if core.ESTIMATORS[name](**options).accepts.sparse else X
    ours, theirs = both(name, X, **options)
    assert_same_answers(answers(ours, X), answers(theirs, X), 1e-9 if kind is np.float64 else 1e-3)
    assert sp.issparse(ours.transform(X)) == sp.issparse(theirs.transform(X))
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    learnt = [a for a in vars(theirs) if a.endswith("_") and not a.startswith("_")]
    assert_same_attributes(ours, theirs, learnt, 1e-3)


@pytest.mark.filterwarnings("ignore:Singular matrix")
@pytest.mark.parametrize("kernel", PAIRWISE)
@pytest.mark.parametrize("alpha", [0.5, np.array([0.5, 2])], ids=str)
def test_kernel_ridge(kernel, alpha):
    X, y = mixed_density(100)
    X, Y = np.abs(X), np.column_stack((y, X[:, 0])) if np.ndim(alpha) else y
    if kernel == "additive_chi2" and np.ndim(alpha):
        alpha = alpha[0]  # with several, scikit-learn fails on a kernel that is not definite
    gamma = 0.5 if kernel == "chi2" else None
    ours, theirs = both("KernelRidge", X, Y, 1.0 + y, kernel=kernel, alpha=alpha, gamma=gamma)
    assert_same_answers(answers(ours, X), answers(theirs, X))
    assert_same_attributes(ours, theirs, ["dual_coef_", "X_fit_"], 1e-7)
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("base", "params"),
    [("SVC", {"gamma": 0.1, "tol": 1e-9}), ("GaussianNB", {"var_smoothing": 1e-9})],
)
def test_calibration(method, ensemble, classes, base, params):
    X, y = blobs(300, classes=classes, spread=2)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    ours, theirs = (
        classes["CalibratedClassifierCV"](classes[base](**params), method=method, ensemble=ensemble)
        .fit(X, y, sample_weight=weights)
        .predict_proba(X)
        for classes in (core.ESTIMATORS, THEIRS)
    )
    assert np.quantile(np.abs(ours - theirs), 0.99) < 2e-4


def test_calibration_wraps_their_estimators_and_splitters():
    X, y = blobs(classes=2)
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "up", "down")})
    encode = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["kind"]), remainder="passthrough"
    )
    chain = pipeline.make_pipeline(encode, linear_model.LogisticRegression())
    shuffled = model_selection.ShuffleSplit(3, test_size=0.4, random_state=0)
    for base, cv in (
        (chain, shuffled),
        (frozen.FrozenEstimator(core.clone(chain).fit(frame, y)), None),
    ):
        ours, theirs = both("CalibratedClassifierCV", frame, y, estimator=base, cv=cv)
        assert_same_answers(answers(ours, frame), answers(theirs, frame), 1e-4)
        assert ours.feature_names_in_.tolist() == ["size", "kind"]


def test_a_frozen_model_keeps_its_columns_and_its_classes():
    X, y = blobs()
    K = X @ X[:60].T
    fixed = frozen.FrozenEstimator(core.SVC(kernel="precomputed").fit(K[:60], y[:60]))
    model = core.CalibratedClassifierCV(fixed)
    assert model.fit(K[60:], y[60:]).score(K, y) > 0.6
    with pytest.raises(core.InputError, match="knows the class 1"):
        model.fit(K[y != 1], y[y != 1])


def test_their_fixed_folds_keep_their_positions_beside_rows_of_no_weight():
    (X, y), folds, weights = blobs(), np.arange(120) % 3, np.arange(120) % 5
    found, expected = (
        core.CalibratedClassifierCV(cv=model_selection.PredefinedSplit(folds[rows])).fit(
            X[rows], y[rows], weights[rows]
        )
        for rows in (slice(None), weights > 0)
    )
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", core.SPLITTERS)
@pytest.mark.parametrize("varied", [False, True])
def test_a_splitter_gives_the_same_folds(name, varied):
    for seed, count in itertools.product(range(25), (2, 5)):
        rng = np.random.default_rng(seed)
        rows = int(rng.integers(60, 120))
        y, groups = (
            rng.choice(list("cabd"), rows, p=[0.5, 0.3, 0.15, 0.05]),
            rng.integers(0, 25, rows),
        )
        options = {"shuffle": True, "random_state": seed}
        if name == "TimeSeriesSplit":
            options = {"gap": seed % 3, "max_train_size": 20, "test_size": 4 + seed % 4}
        ours, theirs = (
            [
                (a.tolist(), b.tolist())
                for a, b in cls(count, **(options if varied else {})).split(y, y, groups)
            ]
            for cls in (core.SPLITTERS[name], getattr(model_selection, name))
        )
        assert ours == theirs


def test_our_splitters_work_in_their_validation():
    X, y = blobs()
    ours, theirs = (
        model_selection.cross_val_score(core.LinearSVC(), X, y, groups=np.arange(120) // 7, cv=cv)
        for cv in (core.GroupKFold(3), model_selection.GroupKFold(3))
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_machines_agree_on_far_more_columns_than_rows(name, kernel):
    rng = np.random.default_rng(0)
    X, y = 0.5 + rng.normal(size=(70, 400)), np.arange(70) % 3
    ours, theirs = (
        getattr(own, name)(kernel=kernel, tol=1e-9).fit(X[:50], y[:50]) for own in (core, svm)
    )
    method = "predict" if "SVR" in name else "decision_function"
    np.testing.assert_allclose(
        getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-4, atol=1e-3
    )


@pytest.mark.parametrize("columns", [5, 90])
def test_a_sketch_of_short_rows_or_long_is_the_same_convolution(columns):
    X = np.random.default_rng(0).normal(size=(20, columns))
    ours, theirs = both("PolynomialCountSketch", X, degree=3, coef0=1, random_state=0)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)


def test_fits_on_many_threads_leave_blas_as_they_found_it():
    X = np.random.default_rng(0).random((200, 3))
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: core.Nystroem().fit(X), range(40)))
        assert {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"} == {2}
