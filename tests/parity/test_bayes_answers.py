"""Naive Bayes, the discriminants, covariances and semi-supervised models beside scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import covariance

import core
from tests.parity.test_kernel_answers import THEIRS, assert_same_attributes, both, containers
from tests.samples import answers, assert_same_answers, blobs, dense, mixed_density

WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 120)


def learnt(theirs):
    return [name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")]


@containers
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("name", ["MultinomialNB", "ComplementNB", "BernoulliNB"])
@pytest.mark.parametrize(
    "options",
    [{}, {"alpha": 0.01, "fit_prior": False}, {"class_prior": [0.1, 0.4, 0.1, 0.1, 0.3]}],
    ids=str,
)
def test_naive_bayes_on_counts(container, classes, name, options):
    X, y = blobs(columns=9, classes=classes)
    X = container(np.round(X).clip(0))
    options = options | (
        {"class_prior": options["class_prior"][:classes]} if "class_prior" in options else {}
    )
    ours, theirs = both(name, X, y, WEIGHTS, **options)
    assert_same_answers(answers(ours, X), answers(theirs, X), 1e-9)
    np.testing.assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X))
    assert_same_attributes(ours, theirs, learnt(theirs), 1e-12)


@pytest.mark.filterwarnings("ignore:alpha")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 5)}),
        ("MultinomialNB", {"alpha": 0, "force_alpha": False}),
        ("ComplementNB", {"norm": True}),
        ("BernoulliNB", {"binarize": 1.5}),
        ("CategoricalNB", {}),
        ("CategoricalNB", {"min_categories": [9, 1, 1, 7, 1], "alpha": 0.3, "fit_prior": False}),
    ],
    ids=str,
)
def test_naive_bayes_options(name, options):
    X, y = blobs()
    ours, theirs = both(name, X := np.abs(X).round(), y, WEIGHTS, **options)
    assert_same_answers(answers(ours, X), answers(theirs, X), 1e-9)
    for mine, other in zip(ours.feature_log_prob_, theirs.feature_log_prob_, strict=True):
        np.testing.assert_allclose(mine, other)


ESTIMATES = [{}, {"shrinkage": 0.3}, {"shrinkage": "auto"}]
ESTIMATES += [{"covariance_estimator": name} for name in ("OAS", "LedoitWolf", "ShrunkCovariance")]


def with_estimate(name, library, estimate, **params):
    inner = {k: library[v]() for k, v in estimate.items() if k == "covariance_estimator"}
    return library[name](**params | estimate | inner)


def correlated(classes, rows=150, columns=6):
    X, y = blobs(rows, columns, classes)
    y[: rows // 5] = 0
    return X @ np.random.default_rng(1).normal(size=(columns, columns)) * np.geomspace(
        1, 9, columns
    ) + 3, y


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("with_priors", [False, True])
@pytest.mark.parametrize(
    ("solver", "estimate"),
    [("svd", {}), *((s, e) for s in ("lsqr", "eigen") for e in ESTIMATES)],
    ids=str,
)
def test_lda(classes, with_priors, solver, estimate):
    X, y = correlated(classes)
    priors = np.arange(1, classes + 1) / sum(range(classes + 1)) if with_priors else None
    ours, theirs = (
        with_estimate(
            "LinearDiscriminantAnalysis",
            library,
            estimate,
            solver=solver,
            priors=priors,
            store_covariance=True,
        ).fit(X, y)
        for library in (core.ESTIMATORS, THEIRS)
    )
    for method in ("predict", "predict_proba", "decision_function"):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-7)
    assert_same_attributes(ours, theirs, set(learnt(theirs)) - {"scalings_"}, 1e-7)
    assert hasattr(ours, "scalings_") == (solver != "lsqr")
    if solver != "lsqr":  # the sign of a direction is arbitrary
        assert ours.scalings_.shape == theirs.scalings_.shape
        np.testing.assert_allclose(
            np.abs(ours.transform(X)), np.abs(theirs.transform(X)), atol=1e-7
        )


@pytest.mark.parametrize("shape", [(30, 200), (30, 45), (200, 12)], ids=str)
@pytest.mark.parametrize(
    "options", [{"n_components": 1}, {"solver": "lsqr", "shrinkage": "auto"}], ids=str
)
def test_lda_on_wide_or_collinear_columns(shape, options):
    X, y = blobs(2 * shape[0], shape[1])
    X[:, 0], X[:, 1] = 7, X[:, 2] - X[:, 3]
    ours, theirs = both("LinearDiscriminantAnalysis", X[::2], y[::2], **options)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), 1e-6, 1e-6)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"reg_param": 0.3}, *({"solver": "eigen"} | e for e in ESTIMATES)], ids=str
)
def test_qda(classes, options):
    X, y = correlated(classes)
    ours, theirs = (
        with_estimate("QuadraticDiscriminantAnalysis", library, options, store_covariance=True).fit(
            X, y
        )
        for library in (core.ESTIMATORS, THEIRS)
    )
    assert_same_answers(answers(ours, X), answers(theirs, X))
    assert_same_attributes(ours, theirs, ["means_", "priors_", "scalings_", "covariance_"], 1e-7)
    np.testing.assert_allclose(np.abs(ours.rotations_), np.abs(theirs.rotations_), atol=1e-7)


def test_their_covariance_estimator_works_in_ours():
    X, y = correlated(3)
    inner = covariance.MinCovDet(random_state=0)
    ours, theirs = both(
        "LinearDiscriminantAnalysis", X, y, solver="eigen", covariance_estimator=inner
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("name", ["EmpiricalCovariance", "ShrunkCovariance", "LedoitWolf", "OAS"])
@pytest.mark.parametrize("assume_centered", [False, True])
@pytest.mark.parametrize("shape", [(150, 6), (20, 12), (50, 1)], ids=str)
def test_covariance(name, assume_centered, shape):
    X = correlated(2, *shape)[0]
    ours, theirs = both(name, X, assume_centered=assume_centered)
    assert_same_attributes(ours, theirs, learnt(theirs), 1e-7)
    assert_same_answers(answers(ours, X + 1), answers(theirs, X + 1))
    assert ours.score(X + 1) == pytest.approx(theirs.score(X + 1))
    for norm in ("frobenius", "spectral"):
        assert ours.error_norm(np.eye(shape[1]), norm) == pytest.approx(
            theirs.error_norm(np.eye(shape[1]), norm)
        )


@containers
@pytest.mark.parametrize("name", ["LabelPropagation", "LabelSpreading"])
@pytest.mark.parametrize("kernel", ["rbf", "knn"])
def test_label_graphs(container, name, kernel):
    X, y = blobs(200, 3)
    y[30:] = -1
    options = {"kernel": kernel, "gamma": 0.7, "n_neighbors": 12, "tol": 1e-12, "max_iter": 10**5}
    ours, theirs = both(name, container(X[:150]), y[:150], **options)
    np.testing.assert_allclose(ours.label_distributions_, theirs.label_distributions_, atol=1e-5)
    np.testing.assert_array_equal(ours.transduction_, theirs.transduction_)
    assert_same_answers(answers(ours, container(X)), answers(theirs, container(X)), 1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"threshold": 0.99},
        {"max_iter": 0},
        {"max_iter": 2},
        {"criterion": "k_best", "k_best": 7, "max_iter": None},
    ],
    ids=str,
)
@pytest.mark.parametrize("text", [False, True])
def test_self_training(options, text):
    X, y = blobs(spread=1.5)
    y = np.array(["a", "b", "c"], object)[y] if text else y
    y[25:] = -1
    base = THEIRS["LogisticRegression"](C=0.5)
    ours, theirs = both("SelfTrainingClassifier", X, y, estimator=base, **options)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    for name in ("transduction_", "labeled_iter_", "n_iter_", "termination_condition_", "classes_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("data", ["narrow", "wide", "sparse"])
@pytest.mark.parametrize(
    "options", [{}, {"p": 1}, {"metric": "cosine"}, {"p": 3}, {"metric": "chebyshev"}], ids=str
)
def test_neighbours(weights, data, options):
    X, y = blobs(700, 2) if data == "narrow" else mixed_density(700)
    X[:, 0] += np.linspace(0.1, 1, 700)  # so that no two distances tie
    X += np.random.default_rng(1).random(X.shape) * (options.get("metric") == "chebyshev")
    X = (
        sp.csr_matrix(X)
        if data == "sparse" and core.KNeighborsClassifier(**options).accepts.sparse
        else X
    )
    ours, theirs = both("KNeighborsClassifier", X[:600], y[:600], weights=weights, **options)
    np.testing.assert_allclose(
        ours.predict_proba(X[600:]), theirs.predict_proba(X[600:]), atol=1e-6
    )
    for queries in (None, X[590:]):
        mine, other = (model.kneighbors_graph(queries, 3, "distance") for model in (ours, theirs))
        np.testing.assert_allclose(dense(mine), dense(other), atol=1e-7)


@containers
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("columns", [6, 700])
@pytest.mark.parametrize(
    "options",
    [{"solver": "newton-cg", "class_weight": "balanced"}, {"solver": "saga", "l1_ratio": 1}],
    ids=str,
)
def test_logistic_regression(container, classes, fit_intercept, columns, options):
    X, y = blobs(120, columns, classes, spread=2)
    X[:, 6:] *= 0.03
    options = options | {"C": 0.3, "tol": 1e-8, "max_iter": 10**5, "fit_intercept": fit_intercept}
    theirs = THEIRS["LogisticRegression"](**options).fit(X, y, WEIGHTS)
    ours = core.LogisticRegression(**options).fit(container(X), y, WEIGHTS)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    unique = classes == 2 or "l1_ratio" not in options  # of an even number, any median will do
    assert_same_attributes(ours, theirs, ["coef_", "intercept_"] * unique, 1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"C": np.inf},
        {"solver": "liblinear", "intercept_scaling": 0.2},
        {"solver": "liblinear", "l1_ratio": 1},
    ],
    ids=str,
)
def test_logistic_regression_options(options):
    X, y = blobs(classes=2, spread=3)
    ours, theirs = both("LogisticRegression", X + 2, y, tol=1e-9, max_iter=10**4, **options)
    assert_same_attributes(ours, theirs, ["coef_", "intercept_"], 1e-4)
