"""Calibration and its folds, with no oracle."""

import numpy as np
import pytest

import core
from tests.samples import blobs, kernel_matrix

METHODS = ["sigmoid", "isotonic", "temperature"]


class Spy(core.GaussianNB):
    seen = None

    def fit(self, X, y, sample_weight=None, **params):
        Spy.seen.append((np.asarray(X)[:, -1], sample_weight, params))
        return super().fit(X, y, sample_weight)


@pytest.fixture
def seen():
    Spy.seen = []
    return Spy.seen


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ensemble", [True, False])
def test_probabilities_come_out_near_the_true_ones(method, ensemble):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    truth = 1 / (1 + np.exp(-X @ [2, -1]))
    model = core.CalibratedClassifierCV(method=method, ensemble=ensemble)
    found = model.fit(X, rng.random(len(X)) < truth).predict_proba(X)
    assert np.abs(found[:, 1] - truth).mean() < 0.025
    assert len(model.calibrated_classifiers_) == (5 if ensemble else 1)


def test_groups_stay_whole_and_arguments_are_cut_with_the_rows(seen):
    X, y = blobs()
    X[:, -1] = groups = np.arange(len(X)) // 6
    chain = core.make_pipeline(core.CalibratedClassifierCV(Spy()))
    chain.fit(X, y, groups + 1.0, groups, calibratedclassifiercv__tag=-groups)
    assert len(seen) == 5
    for own, weights, params in seen:
        assert set(np.bincount(own.astype(int), minlength=20)) == {0, 6}
        np.testing.assert_array_equal(weights, own + 1)
        np.testing.assert_array_equal(params["tag"], -own)


@pytest.mark.parametrize("ensemble", [True, False])
def test_a_precomputed_kernel_is_cut_both_ways(ensemble):
    X, y = blobs()
    K = kernel_matrix("rbf", X, X[:90])
    given, plain = (
        core.CalibratedClassifierCV(core.SVC(tol=1e-9, **kernel), ensemble=ensemble)
        for kernel in ({"kernel": "precomputed"}, {"gamma": 0.2})
    )
    np.testing.assert_allclose(
        given.fit(K[:90], y[:90]).predict_proba(K),
        plain.fit(X[:90], y[:90]).predict_proba(X),
        atol=1e-6,
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_fold_that_lacks_a_class_gives_it_no_chance(method):
    X, y = blobs(spread=0.3)
    train, test = np.flatnonzero(y != 1)[:40], np.arange(60, 120)
    model = core.CalibratedClassifierCV(cv=[(train, test)], method=method).fit(X, y)
    found = model.predict_proba(X)
    assert not found[:, 1].any()
    assert (model.predict(X) == y)[y != 1].mean() > 0.8


def test_progress_moves_through_the_folds():
    seen = []
    with core.report_progress(seen.append):
        core.CalibratedClassifierCV(core.GaussianNB()).fit(*blobs())
    assert seen == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])


@pytest.mark.parametrize(
    ("params", "groups", "message"),
    [
        ({"estimator": core.SVR()}, None, "must be a classifier"),
        ({"estimator": core.SVC(C=-1)}, None, "C must be"),
        ({"estimator": core.SVC(decision_function_shape="ovo")}, None, "'ovr'"),
        ({"estimator": core.SVC(kernel="precomputed")}, None, "square"),
        ({"cv": core.TimeSeriesSplit(max_train_size=1)}, None, "only one class"),
        ({"cv": 41}, None, "Class 0 has 40 row"),
        ({"cv": core.KFold()}, np.arange(120), "ignores them"),
        ({"cv": core.GroupKFold()}, None, "needs groups"),
        ({"cv": [([0, 1, 2], [120])]}, None, "from 0 to 119"),
        ({"cv": [([0, 1, 2], [])]}, None, "each with rows"),
    ],
)
def test_nonsense_is_refused(params, groups, message):
    with pytest.raises(ValueError, match=message):
        core.CalibratedClassifierCV(**params).fit(*blobs(), groups=groups)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: core.KFold(1), "n_splits"),
        (lambda: core.KFold(random_state=0), "shuffle"),
        (lambda: core.KFold(9).split(np.ones(8)), "the 8 rows"),
        (lambda: core.GroupKFold().split(np.ones(8), groups=[0, 1] * 4), "the 2 groups"),
        (lambda: core.StratifiedKFold().split(np.ones(8), [0, 1] * 4), "any class"),
        (lambda: core.TimeSeriesSplit(3, gap=2).split(np.ones(8)), "too few"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
