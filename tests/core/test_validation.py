"""Cross-validation leaks nothing and drops nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import core
from tests.samples import blobs

LDA = core.LinearDiscriminantAnalysis


class Spy:
    """A classifier that notes the rows, by their first column, and the weights that it is given."""

    def __init__(self, log, level=0):
        self.log, self.level = log, level

    def get_params(self, deep=True):
        return {"log": self.log, "level": self.level}

    def set_params(self, level):
        self.level = level
        return self

    def fit(self, X, y, sample_weight=None):
        self.log(X[:, 0], sample_weight)
        self.seen_, self.coef_ = X[:, 0], np.arange(X.shape[1], 0, -1)
        return self

    def score(self, X, y, sample_weight=None):
        self.log(X[:, 0], sample_weight)
        assert set(X[:, 0] // 10).isdisjoint(self.seen_ // 10), "a group is on both sides"
        return 0.0


class Unweighted(Spy):
    def fit(self, X, y):
        raise AssertionError("it should not be fitted")


def composites(inner):
    yield core.GridSearchCV(inner, {"level": [0, 1]}, cv=2, error_score="raise")
    yield core.RFECV(inner, cv=2)
    yield core.make_pipeline(core.SequentialFeatureSelector(inner, cv=2), core.Ridge())


def test_weights_and_groups_reach_every_part_at_every_depth():
    calls, rows = [], np.arange(80.0)

    def log(own, weights):
        assert_allclose(weights, own + 1)
        calls.append(len(own))

    for model in composites(Spy(log)):
        calls.clear()
        X, extra = np.column_stack((rows, rows)), {"sample_weight": rows + 1, "groups": rows // 10}
        core.cross_validate(model, X, rows, cv=2, error_score="raise", **extra)
        assert 20 in calls


@pytest.mark.parametrize("model", [Unweighted(print), *composites(Unweighted(print))], ids=type)
def test_a_model_that_cannot_take_weights_is_an_error(model):
    X, y = blobs()
    with pytest.raises(core.InputError, match="cannot take weights"):
        core.cross_validate(model, X, y, sample_weight=y + 1.0)


def test_so_is_a_scorer_and_one_such_candidate_among_others():
    X, y = blobs()
    with pytest.raises(core.InputError, match="cannot take weights"):
        core.cross_validate(LDA(), X, y, scoring=lambda model, X, y: 0.0, sample_weight=y + 1.0)
    search = core.GridSearchCV(
        core.Pipeline([("last", LDA())]), {"last": [LDA(), Unweighted(print)]}
    )
    with pytest.raises(core.InputError, match="cannot take weights"):
        search.fit(X, y, y + 1.0)


@pytest.mark.parametrize(
    "selector",
    [
        core.SelectKBest(k=20),
        core.SelectMRMR(k=10),
        core.RFE(LDA(), n_features_to_select=20, step=0.3),
    ],
)
def test_five_thousand_columns_of_noise_score_at_chance(selector):
    X, y = np.random.default_rng(0).normal(size=(200, 5000)), np.arange(200) % 2
    model = core.make_pipeline(core.StandardScaler(), selector, LDA())
    assert abs(core.cross_validate(model, X, y)["test_score"].mean() - 0.5) < 0.1
    leaked = core.clone(selector).fit_transform(X, y)
    assert core.cross_validate(LDA(), leaked, y)["test_score"].mean() > 0.65


def test_a_kernel_matrix_is_cut_both_ways():
    X, y = blobs(spread=2)
    grid = {"C": [0.01, 1]}
    plain = core.GridSearchCV(core.SVC(kernel="linear", tol=1e-9), grid).fit(X, y)
    given = core.GridSearchCV(core.SVC(kernel="precomputed", tol=1e-9), grid).fit(X @ X.T, y)
    assert_allclose(given.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])


def test_rows_without_a_label_are_trained_on_and_never_scored():
    X, y = blobs(300, spread=0.2)
    labels = np.where(np.arange(300) % 5, None, np.array(["a", "b", "c"], object)[y])
    found = core.cross_validate(
        core.LabelSpreading(gamma=1), X, labels, return_estimator=True, return_train_score=True
    )
    assert found["test_score"].min() == found["train_score"].min() == 1
    assert len(found["estimator"][0].X_) == 240


def test_progress_rises_through_every_depth():
    X, y = blobs()
    seen = []
    search = core.GridSearchCV(core.RFECV(LDA(), cv=2), {"step": [1, 2]}, cv=2)
    with core.report_progress(seen.append):
        core.cross_validate(search, X, y, cv=2)
    assert len(set(seen)) > 50
    assert min(seen) >= 0
    assert max(seen) == pytest.approx(1)


@pytest.mark.parametrize(
    ("grid", "params", "words"),
    [
        ({"C": [1]}, {}, "names 'C'.*has 'svc__C'"),
        ({"svc": [core.SVC(), LDA()], "svc__C": [1]}, {}, "names 'svc__C'"),
        ({"svc__C": []}, {}, "some values"),
        ({"svc__C": 1}, {}, "lists of values"),
        ({"svc__C": [-1, 0]}, {}, "C must be"),
        ({}, {"scoring": "neg_log_loss"}, "needs probabilities"),
        ({}, {"scoring": "f1"}, "f1_macro"),
        ({}, {"scoring": ["accuracy", "f1_macro"]}, "refit must be"),
        ({}, {"cv": 200}, "n_splits=200"),
    ],
    ids=str,
)
def test_a_search_that_cannot_work_is_refused_before_any_fit(grid, params, words, monkeypatch):
    monkeypatch.setattr(core.StandardScaler, "fit", lambda *_: pytest.fail("it was fitted"))
    search = core.GridSearchCV(
        core.make_pipeline(core.StandardScaler(), core.SVC()), grid, **params
    )
    with pytest.raises(ValueError, match=words):
        search.fit(*blobs())


def test_without_a_refit_there_are_results_and_no_model():
    search = core.GridSearchCV(LDA("lsqr"), {"shrinkage": [0, 1]}, refit=False).fit(*blobs())
    assert search.best_params_["shrinkage"] in (0, 1)
    assert not hasattr(search, "predict")
