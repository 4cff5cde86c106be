"""Selectors, their base models and validation agree with scikit-learn."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import feature_selection, model_selection, pipeline
from sklearn.utils import all_estimators

import core
from tests.samples import blobs, dense, real_file

THEIRS = dict(all_estimators())
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def theirs(model):
    """The same estimator, splitter or function from scikit-learn."""
    if isinstance(model, list | tuple):
        return type(model)(map(theirs, model))
    if isinstance(model, partial):
        return partial(theirs(model.func), **model.keywords)
    if isinstance(model, core.Estimator):
        params = {key: theirs(value) for key, value in model.get_params(deep=False).items()}
        if isinstance(model, core.GaussianNB):
            params["var_smoothing"] = params["var_smoothing"] or 0.0
        return THEIRS[type(model).__name__](**params)
    return getattr(feature_selection, model.__name__) if callable(model) else model


@cache
def table(name):
    """Standardised columns, and the target."""
    read = partial(pd.read_csv, real_file(name))
    frame, target = {
        "vowel.train": lambda: (read(index_col=0), "y"),
        "SAheart.data": lambda: (read(index_col=0).drop(columns="famhist"), "chd"),
        "spambase.data": lambda: (read(header=None).iloc[::3, 27:], 57),
        "winequality-red.csv": lambda: (read(sep=";"), "quality"),
        "prostate.data": lambda: (read(sep="\t", index_col=0).drop(columns="train"), "lpsa"),
        "abalone.data": lambda: (read(header=None).iloc[:, 1:], 8),
    }[name]()
    X = frame.drop(columns=target).to_numpy(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), frame[target].to_numpy()


LABELLED = ["vowel.train", "SAheart.data", "spambase.data", "winequality-red.csv"]
NUMBERED = ["prostate.data", "abalone.data", "winequality-red.csv"]


def counts(rows=300, columns=40, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, rows)
    return rng.poisson(0.1 + 0.5 * rng.random((3, columns))[y]).astype(float), y


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, sp.csc_array])
def test_score_functions(container):
    X, y = counts()
    X[:, 3] = 0
    with np.errstate(invalid="ignore"):
        for name in ("chi2", "f_classif"):
            expected = getattr(feature_selection, name)(X, y)
            assert_allclose(getattr(core, name)(container(X), y), expected, rtol=1e-9)
        groups = [X[y == c] for c in range(3)]
        assert_allclose(core.f_oneway(*map(container, groups)), feature_selection.f_oneway(*groups))
    assert_allclose(
        core.mutual_info_classif(container(X), y, discrete_features=True),
        feature_selection.mutual_info_classif(X, y, discrete_features=True),
        atol=1e-14,
    )
    options = {"discrete_features": True, "random_state": 0}
    number = X[:, :3].sum(axis=1) + np.random.default_rng(0).normal(size=len(X))
    assert_allclose(
        core.mutual_info_regression(container(X), number, **options),
        feature_selection.mutual_info_regression(X, number, **options),
        atol=2e-3,  # its search among the few rows of a rare category is inexact
    )
    assert_allclose(
        core.VarianceThreshold(0.3).fit(container(X)).variances_, X.var(axis=0), rtol=1e-12
    )


@pytest.mark.parametrize("neighbours", [1, 3, 20])
@pytest.mark.parametrize("discrete", [False, [1], [True, False, False, True, False]])
def test_mutual_information_in_each_form(neighbours, discrete):
    X, y = blobs(700)
    X[:, [0, 1, 3]] = np.clip(X[:, [0, 1, 3]].round(), -1, 1)
    options = {"n_neighbors": neighbours, "discrete_features": discrete, "random_state": 3}
    for name, target in (("classif", y), ("regression", X[:, 4] ** 2 + y), ("regression", y * 1.0)):
        ours, other = (getattr(m, f"mutual_info_{name}") for m in (core, feature_selection))
        assert_allclose(ours(X, target, **options), other(X, target, **options), atol=1e-9)


def filters(*functions):
    for function in functions:
        yield core.SelectKBest(function, k=4)
        yield from (core.SelectPercentile(function, percentile=p) for p in (10, 35, 50))
        yield core.GenericUnivariateSelect(function, mode="k_best", param=3)
        if function in (core.f_classif, core.f_regression, core.chi2):
            kinds = (core.SelectFpr, core.SelectFdr, core.SelectFwe)
            yield from (kind(function, alpha=alpha) for kind in kinds for alpha in (0.05, 1e-12))


def assert_same_columns(model, X, y):
    ours, other = core.clone(model).fit(X, y), theirs(model).fit(X, y)
    assert_array_equal(ours.get_support(), other.get_support(), err_msg=repr(model))
    return ours, other


@pytest.mark.parametrize("name", LABELLED)
def test_filters_on_labels(name):
    X, y = table(name)
    for model in filters(core.f_classif, partial(core.mutual_info_classif, random_state=0)):
        assert_same_columns(model, X, y)
    for model in filters(core.chi2):
        assert_same_columns(model, X - X.min(axis=0), y)


@pytest.mark.parametrize("name", NUMBERED)
def test_filters_on_numbers(name):
    information = partial(core.mutual_info_regression, random_state=0)
    for model in filters(core.f_regression, core.r_regression, information):
        assert_same_columns(model, *table(name))


def test_ties_fall_as_they_do_there():
    rng = np.random.default_rng(0)
    for _ in range(300):
        scores = rng.integers(0, 4, rng.integers(1, 12)).astype(float)
        scores[rng.random(scores.size) < 0.1] = np.nan
        X = rng.random((4, scores.size))
        for kind, params in (
            ("SelectKBest", {"k": int(rng.integers(0, scores.size + 1))}),
            ("SelectPercentile", {"percentile": int(rng.integers(0, 9)) * 12.5}),
        ):
            ours, other = (
                m[kind](lambda X, y, s=scores: s, **params).fit(X, [0, 1, 0, 1])
                for m in (core.ESTIMATORS, THEIRS)
            )
            assert_array_equal(ours.get_support(), other.get_support(), f"{scores} {params}")


LDA = core.LinearDiscriminantAnalysis
FOR_LABELS = [
    core.RFE(LDA()),
    core.RFE(core.LinearSVC(tol=1e-8), n_features_to_select=0.3, step=0.25),
    core.RFECV(LDA()),
    core.RFECV(LDA(solver="lsqr", shrinkage="auto"), step=3, min_features_to_select=2, cv=3),
    core.RFECV(core.LogisticRegression(tol=1e-10, max_iter=5000), scoring="neg_log_loss", step=2),
    core.SelectFromModel(LDA(), threshold="1.25*mean", norm_order=2),
    core.SelectFromModel(LDA(), threshold=-np.inf, max_features=3, norm_order=np.inf),
    core.SelectFromModel(core.LinearSVC(penalty="l1", C=0.01, tol=1e-9, max_iter=10_000)),
    core.SequentialFeatureSelector(LDA(), n_features_to_select=4),
    core.SequentialFeatureSelector(LDA(), direction="backward", tol=-1e-9, cv=3),
    core.SequentialFeatureSelector(LDA(), tol=0.01, scoring="f1_macro", cv=3),
    core.SequentialFeatureSelector(core.GaussianNB(var_smoothing=1e-9), n_features_to_select=3),
    core.SequentialFeatureSelector(
        core.QuadraticDiscriminantAnalysis(reg_param=0.1), n_features_to_select=3, cv=2
    ),
]
FOR_NUMBERS = [
    core.RFE(core.Ridge(), n_features_to_select=3),
    core.RFE(core.Lasso(alpha=0.2, tol=1e-10, max_iter=50_000), n_features_to_select=5),
    core.RFECV(core.Ridge(), scoring="neg_mean_absolute_error"),
    core.SelectFromModel(core.Lasso(alpha=0.05, tol=1e-10, max_iter=50_000)),
    core.SelectFromModel(
        core.ElasticNet(alpha=0.05, tol=1e-10, max_iter=50_000), threshold="median"
    ),
    core.SequentialFeatureSelector(core.Ridge()),
    core.SequentialFeatureSelector(core.Ridge(alpha=0), direction="backward"),
]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (m, n)
        for ms, ns in ((FOR_LABELS, LABELLED), (FOR_NUMBERS, NUMBERED))
        for m in ms
        for n in ns
    ],
    ids=str,
)
def test_wrappers_on_real_tables(model, name):
    ours, other = assert_same_columns(model, *table(name))
    if hasattr(other, "ranking_"):
        assert_array_equal(ours.ranking_, other.ranking_)
    assert getattr(ours, "cv_results_", {}).keys() == getattr(other, "cv_results_", {}).keys()
    for key, values in getattr(other, "cv_results_", {}).items():
        assert_allclose(ours.cv_results_[key], values, rtol=1e-4, atol=1e-12, err_msg=key)


def test_their_models_splitters_and_scorers_work_inside_ours():
    X, y = blobs(200, 8, spread=2)
    tree = THEIRS["DecisionTreeClassifier"](random_state=0)
    chain = pipeline.make_pipeline(THEIRS["StandardScaler"](), THEIRS["LogisticRegression"]())
    judged = {
        "cv": model_selection.ShuffleSplit(3, test_size=0.3, random_state=0),
        "scoring": sklearn.metrics.make_scorer(sklearn.metrics.cohen_kappa_score),
    }
    path = "named_steps.logisticregression.coef_"
    for name, inner, params in (
        ("RFE", tree, {}),
        ("RFECV", chain, {"importance_getter": path, "n_jobs": 2, **judged}),
        ("SelectFromModel", tree, {"max_features": lambda X: X.shape[1] // 4}),
        ("SequentialFeatureSelector", chain, {"n_features_to_select": 2, **judged}),
    ):
        ours, other = (m[name](inner, **params).fit(X, y) for m in (core.ESTIMATORS, THEIRS))
        assert_array_equal(ours.get_support(), other.get_support())
    clusters = THEIRS["KMeans"](2, random_state=0)
    ours, other = (
        m["SequentialFeatureSelector"](clusters).fit(X[:, :4]) for m in (core.ESTIMATORS, THEIRS)
    )
    assert_array_equal(ours.get_support(), other.get_support())


@pytest.mark.parametrize("shape", [(80, 6), (30, 70), (400, 130)])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        core.Ridge(),
        core.Ridge(alpha=30, fit_intercept=False),
        core.Ridge(positive=True, tol=1e-12),
        core.Lasso(alpha=0.02, tol=1e-12, max_iter=100_000),
        core.Lasso(alpha=0.05, positive=True, fit_intercept=False, tol=1e-12, max_iter=100_000),
        core.ElasticNet(alpha=0.1, l1_ratio=0.2, tol=1e-12, max_iter=100_000),
    ],
)
def test_linear_regressions(model, container, shape):
    rng = np.random.default_rng(1)
    X = (1 + rng.normal(size=shape)) * (rng.random(shape) < 0.5)
    Y, weights = (
        3 + X[:, :4] @ rng.normal(size=(4, 2)) + rng.normal(size=(len(X), 2)),
        rng.random(len(X)),
    )
    for y, own in ((Y[:, 0], None), (Y, weights), (Y[:, :1], weights)):
        ours, other = core.clone(model).fit(container(X), y, own), theirs(model).fit(X, y, own)
        for found, expected in (
            (ours.coef_, other.coef_),
            (ours.intercept_, other.intercept_),
            (ours.predict(container(X)), other.predict(X)),
        ):
            assert np.shape(found) == np.shape(expected)
            assert_allclose(found, expected, atol=1e-4 if model.positive else 1e-7)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"criterion": "entropy", "max_depth": 4},
        {"min_samples_leaf": 7, "min_samples_split": 0.1},
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.01, "class_weight": "balanced"},
        {"min_weight_fraction_leaf": 0.05},
    ],
    ids=str,
)
def test_a_tree_without_chance_is_theirs(params):
    rng = np.random.default_rng(2)
    X, y = blobs(300, spread=2)
    X, weights = X.astype(np.float32), rng.random(len(X)) + 0.1
    X[rng.random(X.shape) < 0.05] = np.nan
    fixed = {
        "n_estimators": 1,
        "bootstrap": False,
        "max_features": None,
        "random_state": 0,
        **params,
    }
    numeric = {k: v for k, v in fixed.items() if k not in ("criterion", "class_weight")}
    for model, target, method in (
        (core.RandomForestClassifier(**fixed), y, "predict_proba"),
        (core.RandomForestRegressor(**numeric), y + rng.normal(size=len(y)), "predict"),
    ):
        ours, other = (
            core.clone(model).fit(X, target, weights),
            theirs(model).fit(X, target, weights),
        )
        assert_allclose(getattr(ours, method)(X), getattr(other, method)(X), atol=1e-9)
        if any("leaf" in key for key in params):  # a few rows are parted alike by many columns
            assert_allclose(ours.feature_importances_, other.feature_importances_, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (core.RandomForestClassifier(), "vowel.train"),
        (core.RandomForestClassifier(class_weight="balanced"), "SAheart.data"),
        (core.RandomForestClassifier(class_weight="balanced_subsample"), "SAheart.data"),
        (core.RandomForestRegressor(max_samples=0.5), "prostate.data"),
    ],
    ids=str,
)
def test_forests_agree_to_within_their_chance(model, name):
    model.set_params(n_estimators=400, oob_score=True, random_state=0)
    ours, other = (each.fit(*table(name)) for each in (model, theirs(model)))
    assert_allclose(ours.feature_importances_, other.feature_importances_, rtol=0.1, atol=0.01)
    assert ours.oob_score_ == pytest.approx(other.oob_score_, abs=0.03)


def assert_same_tables(ours, other):
    assert list(ours) == list(other)
    for key, values in other.items():
        if "test" in key or "train" in key:
            assert_allclose(ours[key], values, rtol=1e-6, atol=1e-9, err_msg=key)
        elif key.startswith("param"):
            assert repr(list(ours[key])) == repr(list(values))


@pytest.mark.parametrize(
    "scoring", [None, "roc_auc_ovr", ["accuracy", "neg_log_loss"], {"f": "f1_macro"}]
)
def test_cross_validate(scoring):
    X, y = blobs(spread=2)
    model = core.make_pipeline(core.StandardScaler(), core.SelectKBest(k=3), LDA())
    options = {"scoring": scoring, "return_train_score": True, "return_indices": True}
    ours = core.cross_validate(model, X, y, **options)
    other = model_selection.cross_validate(theirs(model), X, y, **options)
    assert_same_tables(*({key: each[key] for key in sorted(each)} for each in (ours, other)))
    assert_array_equal(ours["indices"]["test"], other["indices"]["test"])


def test_weights_and_groups_arrive_as_their_routing_would_bring_them():
    X, y = blobs(spread=2)
    extra = {
        "sample_weight": np.random.default_rng(0).random(len(y)),
        "groups": np.arange(len(y)) % 11,
    }
    with sklearn.config_context(enable_metadata_routing=True):
        inner = THEIRS["Ridge"]().set_fit_request(sample_weight=True)
        inner.set_score_request(sample_weight=True)
        search = model_selection.GridSearchCV(
            inner, {"alpha": [1, 30]}, cv=model_selection.GroupKFold(3)
        )
        other = model_selection.cross_validate(
            search, X, y, cv=model_selection.GroupKFold(4), params=extra
        )
    search = core.GridSearchCV(core.Ridge(), {"alpha": [1, 30]}, cv=3)
    for arguments in (extra, {"params": extra}):
        assert_allclose(
            core.cross_validate(search, X, y, cv=4, **arguments)["test_score"], other["test_score"]
        )


@pytest.mark.parametrize(
    "params",
    [
        {"return_train_score": True},
        {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "cv": 3},
        {"refit": lambda results: 1},
    ],
)
def test_grid_search(params):
    X, y = blobs(spread=2)
    grid = [
        {"svc__C": [0.1, 1, 10], "svc__kernel": ["rbf", "linear"]},
        {"standardscaler": ["passthrough"], "svc__C": [1, -1]},
    ]
    model = core.GridSearchCV(
        core.make_pipeline(core.StandardScaler(), core.SVC(tol=1e-9)), grid, **params
    )
    other = model_selection.GridSearchCV(theirs(model.estimator), grid, **params)
    for search in (model, other):
        with pytest.warns(sklearn.exceptions.FitFailedWarning):
            search.fit(X, y)
    assert_same_tables(
        *({k: m.cv_results_[k] for k in sorted(m.cv_results_)} for m in (model, other))
    )
    assert (model.best_params_, model.best_index_) == (other.best_params_, other.best_index_)
    assert hasattr(model, "best_score_") == hasattr(other, "best_score_")
    assert_allclose(dense(model.decision_function(X)), other.decision_function(X), atol=1e-5)
    assert model.score(X, y) == pytest.approx(other.score(X, y))


def test_weights_and_groups_reach_the_parts_of_their_composites():
    X, y = blobs(spread=2)
    extra = {"sample_weight": y + 1.0, "groups": np.arange(len(y)) % 11}
    chain = core.make_pipeline(core.StandardScaler(), core.Ridge(30))
    search = core.GridSearchCV(core.Ridge(), {"alpha": [1, 300]}, cv=model_selection.GroupKFold(2))
    for model in (chain, search):
        ours, other = (
            core.cross_validate(m, X, y, scoring="r2", **extra) for m in (model, theirs(model))
        )
        assert_allclose(other["test_score"], ours["test_score"])
