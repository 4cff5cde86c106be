"""Naive Bayes on counts and the discriminant analyses, against their own mathematics."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import softmax
from scipy.stats import multivariate_normal

import core
from core import LinearDiscriminantAnalysis as LDA
from core import QuadraticDiscriminantAnalysis as QDA
from tests.samples import answers, assert_same_answers, blobs

COUNTING = [core.MultinomialNB, core.ComplementNB, core.BernoulliNB, core.CategoricalNB]


def counts(rows=120, columns=5):
    X, y = blobs(rows, columns)
    return np.round(X).clip(0), y


@pytest.mark.parametrize("cls", COUNTING)
def test_no_smoothing_is_the_limit_of_little(cls):
    X, y = counts(9, 4)
    queries = np.minimum(list(itertools.product(range(3), repeat=4)), X.max(axis=0))
    none, little = (cls(alpha=alpha).fit(X, y).predict_proba(queries) for alpha in (0, 1e-300))
    np.testing.assert_allclose(none, little, atol=1e-9)


@pytest.mark.parametrize("cls", COUNTING[:3])
def test_sparse_rows_are_never_made_dense(cls):
    X, y = sp.random_array((5000, 100_000), density=1e-4, rng=0, format="csr"), blobs(5000)[1]
    cls().fit(X[:9, :9], y[:9]).predict_proba(X[:9, :9])
    tracemalloc.start()
    cls().fit(X, y).predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


@pytest.mark.parametrize("threshold", [-0.5, 0, 0.5])
def test_binarize_takes_effect_on_sparse_rows_too(threshold):
    X, y = blobs()
    X[np.abs(X) < 0.7] = 0
    flags = core.BernoulliNB(binarize=None).fit(threshold < X, y)
    for container in (np.asarray, sp.csr_array):
        model = core.BernoulliNB(binarize=threshold).fit(container(X), y)
        assert_same_answers(answers(model, container(X)), answers(flags, threshold < X))


def test_an_unseen_category_is_left_out_with_a_warning():
    X, y = counts()
    frame = pd.DataFrame(X).add_prefix("c")
    model = core.CategoricalNB().fit(frame, y)
    with pytest.warns(UserWarning, match="Column 'c0' holds a category"):
        found = model.predict_proba(frame.assign(c0=1e300))
    np.testing.assert_allclose(found, core.CategoricalNB().fit(X[:, 1:], y).predict_proba(X[:, 1:]))


@pytest.mark.parametrize(
    ("model", "spoil", "message"),
    [
        *(
            (cls(), -1, r"-1.0 is in row 7 .*column 2.*at least 0")
            for cls in (*COUNTING[:2], COUNTING[3])
        ),
        (core.CategoricalNB(), 0.5, "row 7 .*integer codes"),
        (core.CategoricalNB(), 1e9, "Column 2 .* Number its categories"),
        (core.CategoricalNB(min_categories=[1, 2]), 0, "2 values for 5 columns"),
        (core.MultinomialNB(alpha=[1, 2]), 0, "2 values for 5 columns"),
        (core.BernoulliNB(class_prior=[0.5, 0.5]), 0, "each of the 3 classes"),
        (LDA(n_components=3), 0, "at most 2 direction"),
        (LDA(shrinkage=0.1), 0, "solver='eigen'"),
        (LDA("lsqr", 0.1, covariance_estimator=core.OAS()), 0, "not both"),
        (LDA("lsqr", covariance_estimator=core.SVC()), 0, "cannot be a SVC"),
        (core.LogisticRegression(l1_ratio=0.5), 0, "l1_ratio must be 0 or 1"),
    ],
)
def test_nonsense_is_refused(model, spoil, message):
    X, y = counts()
    X[7, 2] = spoil
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


ONLINE = [
    *(cls() for cls in COUNTING),
    core.GaussianNB(),
    LDA(priors=[0.2, 0.3, 0.5], store_covariance=True),
    LDA("lsqr", priors=[0.2, 0.3, 0.5]),
    LDA("eigen", 0.2),
    LDA("eigen", "auto"),
    LDA("eigen", covariance_estimator=core.LedoitWolf(assume_centered=True)),
    QDA(reg_param=0.1),
    QDA(solver="eigen", shrinkage="auto"),
    QDA(solver="eigen", covariance_estimator=core.OAS()),
]


@pytest.mark.filterwarnings("ignore:.*until partial_fit has had more")
@pytest.mark.parametrize("model", ONLINE)
@pytest.mark.parametrize("size", [1, 7, 50])
def test_weighted_batches_of_any_size_equal_one_fit(model, size):
    X, y = counts(90, 4) if hasattr(model, "force_alpha") else blobs(90, 4)
    X, y = X[y.argsort()], np.sort(y)  # so that classes arrive late
    weights = np.random.default_rng(0).integers(0, 4, 90) + (np.arange(90) == 0)
    whole, model = core.clone(model).fit(X, y, weights), core.clone(model)
    for top in range(0, 90, size):
        rows = slice(top, top + size)
        model.partial_fit(X[rows], y[rows], None if top else [0, 1, 2], weights[rows])
    method = "predict_log_proba" if getattr(model, "solver", "") == "lsqr" else None
    if method:
        np.testing.assert_allclose(
            model.predict_log_proba(X), whole.predict_log_proba(X), atol=1e-8
        )
    else:
        assert_same_answers(answers(model, X), answers(whole, X), 1e-8)


@pytest.mark.filterwarnings("ignore:.*until partial_fit has had more")
@pytest.mark.parametrize("model", ONLINE)
def test_a_class_that_partial_fit_was_not_told_of_is_refused(model):
    X, y = counts()
    model = core.clone(model).partial_fit(X, y, [0, 1, 2])
    with pytest.raises(core.InputError, match=r"holds 3, .*was told of"):
        model.partial_fit(X, y + 1)


def test_a_discriminant_says_when_its_batches_are_not_yet_enough():
    X, y = blobs()
    with pytest.warns(UserWarning, match="more rows"):
        model = QDA().partial_fit(X[:9], y[:9], [0, 1, 2])
    with pytest.raises(core.InputError, match=r"class 0 is singular.*more rows"):
        model.predict(X)


def test_a_singular_class_is_named_with_the_cure():
    X, y = blobs()
    X[y == 1, 0] = X[y == 1, 1] + X[y == 1, 2]
    labels = np.array(["ant", "bee", "fly"])[y]
    with pytest.raises(core.InputError, match=r"class 'bee' is singular.* 4 of the 5 .*reg_param"):
        QDA().fit(X, labels)
    labels[0] = "one"
    with pytest.raises(core.InputError, match="Class 'one' has only one distinct row"):
        QDA(reg_param=0.1).fit(X, labels)
    with pytest.raises(core.InputError, match="two or more rows"):
        LDA().fit(X[:3], [0, 1, 2])


@pytest.mark.parametrize("solver", ["svd", "eigen"])
@pytest.mark.parametrize("columns", [4, 14, 60])
def test_regularised_qda_is_the_gaussian_posterior_with_more_columns_than_rows(solver, columns):
    X, y = blobs(60, columns, spread=3)
    model = QDA(solver=solver, reg_param=0.4).fit(X[:30], y[:30])
    logs = []
    for c in range(3):
        own = X[:30][y[:30] == c]
        covariance = 0.6 * np.cov(own.T, bias=True) + 0.4 * np.eye(columns)
        logs.append(multivariate_normal(own.mean(axis=0), covariance).logpdf(X) + np.log(len(own)))
    np.testing.assert_allclose(
        model.predict_proba(X), softmax(np.transpose(logs), axis=1), atol=1e-9
    )


@pytest.mark.parametrize("model", [LDA(), LDA("lsqr"), LDA("eigen"), QDA(), QDA(solver="eigen")])
def test_each_column_may_have_a_unit_of_its_own(model):
    X, y = blobs()
    expected, scaled = model.fit(X, y).predict_proba(X), X * [1e-12, 1e-3, 1, 1e6, 1e12]
    np.testing.assert_allclose(model.fit(scaled, y).predict_proba(scaled), expected, atol=1e-9)


@pytest.mark.parametrize("model", [LDA(tol=1e-9), QDA(tol=1e-9)])
def test_columns_that_nearly_repeat_lose_nothing_to_squaring(model):
    X, y = blobs(300)
    X = np.round(X * 1024) / 1024
    mixed = X.copy()
    mixed[:, 0] = X[:, 1] + X[:, 0] * 2.0**-24
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(mixed, y).predict_proba(mixed), expected, atol=1e-6)


def test_centered_isotonic_regression_joins_the_centres_of_its_levels():
    x, y, weights = [0, 1, 2, 3, 4, 5], [2, 0, 3, 8, 4, 9], [1, 3, 1, 1, 1, 1]
    model = core.IsotonicRegression(centered=True).fit(x, y, weights)
    assert model.X_thresholds_.tolist() == [0, 0.75, 2, 3.5, 5]
    assert model.y_thresholds_.tolist() == [0.5, 0.5, 3, 6, 9]


def test_a_later_batchs_weights_are_read_as_the_first_ones_are():
    X, y = blobs(30, 2)
    weights, model = core.Column.from_array(np.full(30, 2.0)), core.GaussianNB()
    for _ in range(2):
        model.partial_fit(X, y, np.unique(y), weights)
    assert model.class_count_.sum() == 120
    with pytest.raises(core.InputError, match="sample_weight"):
        model.partial_fit(X, y, sample_weight=np.zeros(7))


def test_the_precision_is_there_on_request_when_it_is_not_stored():
    model = core.LedoitWolf(store_precision=False).fit(blobs(50, 3)[0])
    product = model.get_precision() @ model.covariance_
    np.testing.assert_allclose(product, np.eye(len(product)), atol=1e-12)


@pytest.mark.parametrize("cls", [core.LedoitWolf, core.OAS])
@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_a_chosen_shrinkage_does_not_depend_on_the_unit(cls, unit):
    X = np.random.default_rng(0).normal(size=(50, 3)) * [1, 2, 3]
    assert 0 < (share := cls().fit(X).shrinkage_) < 1
    assert cls().fit(X * unit).shrinkage_ == pytest.approx(share, 1e-12)
