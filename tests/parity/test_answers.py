"""The same answers as scikit-learn, where it is right."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import feature_selection, isotonic, metrics, naive_bayes, preprocessing, svm
from sklearn.datasets import load_svmlight_file

import core
from tests.samples import answers, assert_same_answers, blobs, dense, real_file


def assert_same_attributes(ours, theirs, names, tolerance=1e-9):
    for name in names.split():
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert sp.issparse(mine) == sp.issparse(other), name
        if other is None:
            assert mine is None
        else:
            assert np.shape(mine) == np.shape(other), name
            np.testing.assert_allclose(
                dense(mine), dense(other), tolerance, tolerance, err_msg=name
            )


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "balanced", "break_ties": True},
        {
            "decision_function_shape": "ovo",
            "gamma": 0.02,
            "class_weight": {1: 3},
            "coef0": -0.1,
            "degree": 1,
        },
    ],
)
def test_svc(kernel, classes, container, options):
    X, y = blobs(150, 12, classes, spread=2)
    X[np.abs(X) < 1] = 0
    y[:20] = 0
    params = {"kernel": kernel, "tol": 1e-8, "C": 0.7} | options
    if kernel == "sigmoid":  # small enough for the problem to be convex
        params |= {"gamma": 0.002, "C": 20}
    ours, theirs = core.SVC(**params).fit(container(X), y), svm.SVC(**params).fit(container(X), y)
    assert_same_answers(answers(ours, container(X)), answers(theirs, container(X)), 1e-3)
    names = "support_ n_support_ support_vectors_ intercept_ dual_coef_ class_weight_ shape_fit_"
    assert_same_attributes(ours, theirs, names + " coef_" * (kernel == "linear"), 2e-3)


def test_svc_with_weights_and_many_classes_on_the_large_solver():
    X, y = blobs(4500, 6, 3, spread=1.5)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(X))
    ours, theirs = (
        cls(gamma=0.2, decision_function_shape="ovo").fit(X, y, weights)
        for cls in (core.SVC, svm.SVC)
    )
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_svc_with_many_tiny_classes_and_a_large_one(container):
    X, y = blobs(1200, 30, 70)
    X[np.abs(X) < 2], y[:150] = 0, 9
    ours, theirs = (
        cls(decision_function_shape="ovo", C=3, tol=1e-7).fit(container(X), y)
        for cls in (core.SVC, svm.SVC)
    )
    assert_same_answers(answers(ours, container(X[:99])), answers(theirs, container(X[:99])), 1e-4)


def test_svc_on_real_sparse_data():
    X, y = load_svmlight_file(real_file("a1a"))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    ours, theirs = core.SVC().fit(X, y), svm.SVC().fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)


@pytest.mark.parametrize(
    "params", [{"var_smoothing": 1e-9}, {"var_smoothing": 0.3, "priors": [0.2, 0.3, 0.5]}]
)
def test_gaussian_nb(params):
    X, y = blobs(6000)
    ours, theirs = core.GaussianNB(**params).fit(X, y), naive_bayes.GaussianNB(**params).fit(X, y)
    assert_same_answers(answers(ours, X), answers(theirs, X), 1e-10)
    np.testing.assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X))
    assert_same_attributes(ours, theirs, "theta_ var_ epsilon_ class_count_ class_prior_")


def gappy():
    X, _ = blobs(200)
    X[::9, 1], X[:, 2] = np.nan, 4.0
    X[np.abs(X) < 0.5] = 0
    return X


@pytest.mark.parametrize(
    ("with_mean", "with_std"), list(itertools.product([True, False], repeat=2))
)
@pytest.mark.parametrize("weighted", [True, False])
def test_standard_scaler(with_mean, with_std, weighted):
    X = gappy() if with_mean else sp.csr_matrix(gappy())
    weights = np.linspace(0.1, 3, 200) if weighted else None
    ours, theirs = (
        cls(with_mean=with_mean, with_std=with_std).fit(X, sample_weight=weights)
        for cls in (core.StandardScaler, preprocessing.StandardScaler)
    )
    assert_same_answers(answers(ours, X), answers(theirs, X), 1e-10)
    assert_same_attributes(ours, theirs, "mean_ var_ scale_ n_samples_seen_")
    np.testing.assert_allclose(
        dense(ours.inverse_transform(ours.transform(X))), dense(X), atol=1e-12
    )


@pytest.mark.parametrize("params", [{}, {"feature_range": (-1, 3), "clip": True}])
def test_min_max_scaler(params):
    X = gappy()
    ours, theirs = core.MinMaxScaler(**params).fit(X), preprocessing.MinMaxScaler(**params).fit(X)
    assert_same_answers(answers(ours, 2 * X), answers(theirs, 2 * X), 1e-12)
    assert_same_attributes(
        ours, theirs, "min_ scale_ data_min_ data_max_ data_range_ n_samples_seen_"
    )
    np.testing.assert_allclose(ours.inverse_transform(X), theirs.inverse_transform(X))


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("f_classif", {}),
        ("f_regression", {}),
        ("f_regression", {"center": False}),
        ("r_regression", {}),
        ("r_regression", {"center": False, "force_finite": False}),
    ],
)
def test_score_functions(container, name, options):
    X, y = blobs(300, 8, spread=4)
    X[np.abs(X) < 2] = 0
    ours = getattr(core, name)(container(X), y, **options)
    np.testing.assert_allclose(
        ours, getattr(feature_selection, name)(container(X), y, **options), 1e-8
    )


@pytest.mark.parametrize("k", [1, 4, 7, "all"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_select_k_best_ties_included(k, container):
    X, y = blobs()
    X = container(np.hstack([X, X]))
    ours, theirs = core.SelectKBest(k=k).fit(X, y), feature_selection.SelectKBest(k=k).fit(X, y)
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    kept = ours.transform(X)
    np.testing.assert_array_equal(
        dense(ours.inverse_transform(kept)), dense(theirs.inverse_transform(kept))
    )


@pytest.mark.parametrize("increasing", [True, False, "auto"])
@pytest.mark.parametrize("params", [{}, {"y_min": -0.5, "y_max": 1, "out_of_bounds": "clip"}])
@pytest.mark.parametrize("rows", [1, 300, 60_000])
def test_isotonic_regression(increasing, params, rows):
    rng = np.random.default_rng(3)
    x = np.round(rng.normal(size=rows), 2)
    y, weights = (
        (1 if increasing is True else -1) * x + rng.normal(size=rows),
        rng.uniform(0.5, 2, rows),
    )
    ours, theirs = (
        cls(increasing=increasing, **params).fit(x, y, weights)
        for cls in (core.IsotonicRegression, isotonic.IsotonicRegression)
    )
    assert_same_attributes(ours, theirs, "X_thresholds_ y_thresholds_ X_min_ X_max_")
    queries = np.linspace(-5, 5, 999) if rows > 1 else x
    assert_same_answers(answers(ours, queries), answers(theirs, queries), 1e-9)


@pytest.mark.parametrize("increasing", [True, False])
def test_isotonic_functions(increasing):
    rng = np.random.default_rng(4)
    x = np.arange(200.0)
    y = np.round((1 if increasing else -1) * x / 50 + rng.normal(size=200))
    options = {"sample_weight": rng.uniform(1, 2, 200), "y_max": 2, "increasing": increasing}
    np.testing.assert_allclose(
        core.isotonic_regression(y, **options),
        isotonic.isotonic_regression(y, **options),
        atol=1e-12,
    )
    assert core.check_increasing(x, y) == isotonic.check_increasing(x, y) == increasing
    with pytest.warns(UserWarning, match="unsure"):
        core.check_increasing(range(6), [0, 5, 1, 4, 2, 3])


@pytest.mark.parametrize("name", core.get_scorer_names())
@pytest.mark.parametrize("classes", [2, 4])
def test_scorers(name, classes):
    X, y = blobs(300, 3, classes, spread=2)
    X, ours, theirs = np.round(X), core.get_scorer(name), metrics.get_scorer(name)
    if ours.needs_classes:
        model = naive_bayes.GaussianNB().fit(X, y)
    else:
        X, y = X[:, :1], 9.0 + y + X[:, 0]
        model = isotonic.IsotonicRegression().fit(X, y)
    if classes > 2 and name in ("precision", "recall", "f1", "jaccard", "roc_auc"):
        with pytest.raises(core.InputError, match="two classes"):
            ours(model, X, y)
        return
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    assert ours(model, X, y) == pytest.approx(theirs(model, X, y))
    repeated = theirs(model, X.repeat(counts, axis=0), y.repeat(counts))
    assert ours(model, X, y, counts) == pytest.approx(repeated)
