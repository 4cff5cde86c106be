"""The selectors, against their definitions."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import core
from core.base.fitter import Fitter
from core.feature_selection.subsets import Fold
from core.model_selection.validation import Validation
from core.numerics.stepwise import Step
from tests.samples import blobs, real_file

LDA, QDA = core.LinearDiscriminantAnalysis, core.QuadraticDiscriminantAnalysis
Sequential = core.SequentialFeatureSelector
INFORMATION = [
    partial(function, random_state=0)
    for function in (core.mutual_info_classif, core.mutual_info_regression)
]


def planted(rows=200, columns=12, seed=0):
    """Noise, but for the columns 2 and 7, which decide the label together."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, (X[:, 2] + X[:, 7] > 0).astype(int)


def test_the_mushrooms_odor_tells_most():
    letters = pd.read_csv(real_file("agaricus-lepiota.data"), header=None)
    codes = letters.apply(lambda column: pd.factorize(column)[0]).to_numpy()
    for X in (codes[:, 1:], sp.csr_array(codes[:, 1:])):
        found = core.mutual_info_classif(X, letters[0], discrete_features=True)
        assert np.argsort(-found)[:2].tolist() == [4, 19]
        assert_allclose(found[[4, 19, 15]], [0.628043, 0.333199, 0], atol=5e-7)


@pytest.mark.parametrize("correlation", [0.0, 0.6, 0.95])
def test_the_information_of_two_gaussians_is_found(correlation):
    x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    y = correlation * x + (1 - correlation**2) ** 0.5 * noise
    found = core.mutual_info_regression(np.column_stack((x, 1e-200 * x, 1.7e9 + x)), y + 1e9)
    assert_allclose(found, -np.log(1 - correlation**2) / 2, atol=0.015)
    assert_allclose(found, found[0], atol=1e-3)


def test_discrete_information_takes_weights_and_the_estimates_only_deletions():
    X, y = blobs()
    copies = np.random.default_rng(0).integers(0, 4, len(y))
    counted = partial(core.mutual_info_classif, discrete_features=True)
    for container in (np.asarray, sp.csr_array):
        assert_allclose(
            counted(container(X.round()), y, sample_weight=copies),
            counted(X.round().repeat(copies, axis=0), y.repeat(copies)),
        )
    for function in INFORMATION:
        assert_array_equal(
            function(X, y, sample_weight=copies > 0), function(X[copies > 0], y[copies > 0])
        )
        with pytest.raises(core.InputError, match="sample_weight"):
            core.SelectKBest(function, k=1).fit(X, y, copies)


@pytest.mark.parametrize(
    "selector",
    [
        *(
            kind(function, **size)
            for function in (
                core.f_classif,
                core.chi2,
                core.f_regression,
                core.r_regression,
                *INFORMATION,
            )
            for kind, size in (
                (core.SelectKBest, {"k": 4}),
                (core.SelectPercentile, {"percentile": 67}),
                (core.SelectMRMR, {"k": 4}),
            )
        ),
        core.SelectKBest(partial(core.f_regression, center=False), k=4),
        core.VarianceThreshold(),
        core.RFE(core.LinearSVC(fit_intercept=False), n_features_to_select=4),
        core.RFE(core.SVC(), n_features_to_select=4, importance_getter="permutation"),
        core.SelectFromModel(core.Ridge(fit_intercept=False), threshold=-np.inf, max_features=4),
        Sequential(LDA(), n_features_to_select=4),
        Sequential(core.KNeighborsClassifier(), n_features_to_select=4, direction="backward"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_constant_column_never_wins(selector, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((70, 6)), (rng.random(70) < 0.8).astype(int)
    X[:, [0, 5]] = [0.3, 1.7e9 + 0.1]
    assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("function", [None, core.f_regression, *INFORMATION])
def test_mrmr_passes_over_copies_that_a_filter_keeps(function):
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 2
    strong, weak = 2.5 * y + rng.normal(size=1000), y + rng.normal(size=1000)
    near = strong + 0.1 * rng.normal(size=1000)
    X = np.column_stack((strong, -3 * strong, near, *rng.normal(size=(20, 1000)), weak))
    assert core.SelectKBest(k=2).fit(X, y).get_support(indices=True).max() < 3
    order = core.SelectMRMR(function, k=2).fit(X, y).order_
    assert order[0] < 3
    assert order[1] == 23


def test_mrmr_follows_its_formula():
    X, y = blobs(300, 9)
    relevance, r = core.f_classif(X, y)[0], np.abs(np.corrcoef(X.T)) - np.eye(9)
    order = [relevance.argmax()]
    while len(order) < 9:
        merits = relevance / (1 + (r**2 / (1 - r**2))[order].sum(axis=0))
        merits[order] = -1
        order.append(merits.argmax())
    assert core.SelectMRMR(k="all").fit(X, y).order_.tolist() == order


SUMMARISED = [
    LDA(),
    LDA(priors=[0.6, 0.3, 0.1]),
    LDA("lsqr", priors=[0.6, 0.3, 0.1]),
    LDA("eigen", "auto"),
    LDA("lsqr", 0.3),
    QDA(),
    QDA(reg_param=0.2),
    core.GaussianNB(),
    core.GaussianNB(var_smoothing=0.1),
    core.Ridge(alpha=0),
    core.Ridge(alpha=20, fit_intercept=False),
    core.Ridge(positive=True),
]


@pytest.mark.parametrize("model", SUMMARISED)
@pytest.mark.parametrize("awkward", [False, True])
def test_a_summary_scores_every_subset_as_a_fit_would(model, awkward):
    X, y = blobs(150, 7, spread=2)
    weights = np.random.default_rng(0).normal(1, 1, len(y)).clip(0) if awkward else None
    if awkward:
        X = np.round(X * 1024) / 1024 * [1, 1, 2.0**-30, 2.0**20, 1, 1, 1]
        X[:, 0] += 1.7e9 * getattr(model, "fit_intercept", True)
        X[:, 6] = X[:, 6] if isinstance(model, QDA) else X[:, 1]
    labelled = "classifier" in model.roles
    for scoring in ("accuracy", "f1_macro", "neg_log_loss") if labelled else ("r2",):
        validation = Validation.of(Fitter(model, X, y, weights, None, {}), 2, scoring)
        fold, train = Fold(validation, 0), validation.splits[0][0]
        for chosen, adding in (
            ([], True),
            ([0, 1, 3], True),
            ([0, 1, 2, 4], False),
            (range(7), False),
        ):
            chosen = np.array(chosen, int)
            candidates = np.setdiff1d(range(7), chosen) if adding else chosen
            at_once = fold.step_scores(Step(chosen, candidates, adding))
            for candidate, score in zip(candidates, at_once, strict=True):
                columns = np.setxor1d(chosen, candidate)
                expected = fold.score(validation.fitter.fit(train, X[train][:, columns]), columns)
                assert fold.score(fold.fit(columns), columns) == pytest.approx(expected, abs=1e-5)
                assert np.isnan(score) or score == pytest.approx(expected, abs=1e-5)
            quick = not any(
                getattr(model, p, None) for p in ("shrinkage", "var_smoothing", "positive")
            )
            assert awkward or np.isnan(at_once).any() != quick


def test_margins_of_two_classes_come_from_a_summary_too():
    X, y = blobs(200, 6, 2, spread=3)
    for model in (LDA(), QDA(), core.GaussianNB()):
        quick, plain = (
            Sequential(inner, scoring="roc_auc").fit(X, y).history_
            for inner in (model, core.make_pipeline(model))
        )
        assert_allclose(pd.DataFrame(quick), pd.DataFrame(plain))


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_the_history_holds_each_step_and_its_score(direction):
    X, y = planted()
    selector = Sequential(LDA(), n_features_to_select=3, direction=direction).fit(X, y)
    kept = np.full(12, direction == "backward")
    for step in selector.history_:
        kept[step["feature"]] ^= True
        scores = core.cross_validate(LDA(), X[:, kept], y)["test_score"]
        assert (step["n_features"], step["score"], step["std"]) == (
            kept.sum(),
            scores.mean(),
            scores.std(),
        )
    assert_array_equal(kept, selector.support_)
    assert kept[[2, 7]].all()


def test_a_column_that_cannot_be_fitted_is_passed_over():
    X, y = planted(columns=9)
    X[:, 0] = X[:, 2]
    with pytest.warns(core.FitFailedWarning, match="singular"):
        assert not Sequential(QDA(), n_features_to_select=4).fit(X, y).support_[[0, 2]].all()


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        core.SVC(),
        core.SVR(),
        core.make_pipeline(core.Nystroem(random_state=0), core.LogisticRegression(C=100)),
        core.KNeighborsClassifier(),
    ],
)
def test_permutation_finds_what_no_straight_line_would(model, container):
    X = np.random.default_rng(0).normal(size=(400, 8))
    y = (X[:, 2] * X[:, 7] > 0).astype(int)
    with pytest.raises(core.ParameterError, match="permutation"):
        core.RFE(model).fit(container(X), y)
    for kind, params in (
        (core.RFE, {"n_features_to_select": 2}),
        (core.RFECV, {"cv": 2, "step": 2}),
        (core.SelectFromModel, {}),
    ):
        selector = kind(model, importance_getter="permutation", **params).fit(container(X), y)
        assert selector.get_support(indices=True).tolist() == [2, 7]


def test_weights_are_traced_back_through_a_pipeline_and_a_search():
    X, y = planted()
    X = X * np.geomspace(1e-4, 1e4, 12)
    search = core.GridSearchCV(core.LogisticRegression(), {"C": [0.1, 1]}, cv=2)
    chain = core.make_pipeline(core.StandardScaler(), core.SelectKBest(k=2), search)
    for selector in (core.RFE(chain, n_features_to_select=2), core.SelectFromModel(chain)):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [2, 7]


def test_a_lasso_keeps_a_column_whatever_its_unit():
    X, _ = planted()
    y, X = X[:, 2] + X[:, 7], X * np.where(np.arange(12) == 7, 1e8, 1)
    assert core.SelectFromModel(core.Lasso(0.1)).fit(X, y).get_support(True).tolist() == [2, 7]


def test_a_fitted_model_is_used_as_it_is():
    X, y = planted()
    frame = pd.DataFrame(X).add_prefix("c")
    selector = core.SelectFromModel(core.Ridge().fit(frame, y), prefit=True)
    assert_array_equal(selector.transform(frame), X[:, [2, 7]])
    assert selector.fit(frame, y[::-1]).get_feature_names_out().tolist() == ["c2", "c7"]
    assert selector.set_params(threshold="0*mean").get_support().all()
    with pytest.raises(core.NotFittedError, match="prefit"):
        core.SelectFromModel(core.Ridge(), prefit=True).fit(X, y)


def test_nothing_selected_warns_and_goes_back_to_zeros():
    X, y = planted()
    selector = core.SelectFwe(alpha=0).fit(X, y)
    with pytest.warns(UserWarning, match="No features were selected"):
        assert not selector.inverse_transform(selector.transform(X)).any()


WIDE = [
    core.SelectKBest(k=2),
    core.SelectKBest(core.f_regression, k=2),
    core.SelectKBest(INFORMATION[0], k=2),
    core.SelectFwe(alpha=1e-6),
    core.SelectMRMR(k=2),
    core.RFE(core.LinearSVC(), n_features_to_select=2, step=0.4),
    core.SelectFromModel(core.Lasso(alpha=0.01), max_features=2),
    core.SelectFromModel(core.Ridge(), max_features=2),
]


@pytest.mark.parametrize(
    "selector",
    [
        *WIDE,
        core.RFECV(core.Ridge(), step=0.4, min_features_to_select=2),
        Sequential(LDA(), n_features_to_select=2),
    ],
)
def test_fifty_thousand_columns(selector):
    X, y = np.random.default_rng(0).normal(size=(200, 50_000)), np.arange(200) % 2
    X[:, [17, 40_000]] += 2.5 * y[:, np.newaxis]
    assert selector.fit(X, y).get_support(indices=True).tolist() == [17, 40_000]


@pytest.mark.parametrize("selector", [*WIDE, core.SelectKBest(core.chi2, k=2)])
def test_a_million_sparse_columns(selector):
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    words = rng.integers(0, 1_000_000, (2000, 20))
    words[:, :2] = np.where(
        rng.random((2000, 2)) < 0.7 * y[:, np.newaxis], [17, 900_000], words[:, :2]
    )
    X = sp.csr_array((np.ones(words.size), words.ravel(), np.arange(2001) * 20), (2000, 1_000_000))
    assert selector.fit(X, y).get_support(indices=True).tolist() == [17, 900_000]
    assert sp.issparse(selector.inverse_transform(selector.transform(X)))


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        (core.SelectKBest(k=2.5), "k must be"),
        (core.SelectMRMR(k=True), "k must be"),
        (core.GenericUnivariateSelect(mode="k_best"), "param must be an integer"),
        (core.SelectFdr(core.mutual_info_classif), "p-values"),
        (core.SelectKBest(partial(core.mutual_info_classif, n_neighbors=0)), "n_neighbors"),
        (core.SelectKBest(partial(core.mutual_info_classif, discrete_features=[12])), "discrete_f"),
        (core.SelectKBest(core.chi2), "Negative"),
        (core.VarianceThreshold(9), "variance threshold"),
        (core.SelectFromModel(LDA(), threshold="2*mode"), "threshold"),
        (core.RFE(core.SVC(kernel="precomputed")), "precomputed"),
        (core.RFECV(core.LinearSVC(), scoring="neg_log_loss"), "needs probabilities"),
        (Sequential(core.Ridge(), scoring="accuracy"), "needs a classifier"),
        (Sequential(LDA(), n_features_to_select=12), "between 1 and 11"),
        (Sequential(LDA(), tol=-0.1), "tol"),
    ],
)
def test_what_cannot_work_is_refused_by_name(selector, words):
    with pytest.raises(ValueError, match=words):
        selector.fit(*planted())


def test_mrmr_takes_many_whole_numbers_for_measurements():
    X, _ = planted(60)
    prices = np.round(100 * (2 * X[:, 2] + X[:, 7])).astype(int)
    assert core.SelectMRMR(k=2).fit(X, prices).order_.tolist() == [2, 7]


def test_of_two_copies_the_first_is_added():
    for seed in range(10):
        X, y = planted(seed=seed)
        X[:, 11] = X[:, 2]
        assert Sequential(core.Ridge(), n_features_to_select=2).fit(X, y).support_[[2, 7]].all()


def test_a_fitted_model_must_have_seen_the_same_names():
    X, y = planted()
    frame = pd.DataFrame(X).add_prefix("c")
    with pytest.raises(core.InputError, match="feature names"):
        core.SelectFromModel(core.Ridge().fit(frame, y), prefit=True).fit(frame.iloc[:, ::-1], y)
