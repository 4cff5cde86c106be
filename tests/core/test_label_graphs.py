"""Label propagation, spreading and self-training against their closed forms."""

import decimal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import core
from tests.samples import blobs, kernel_matrix

pytestmark = pytest.mark.filterwarnings("error::core.ConvergenceWarning")
GRAPHS = [core.LabelPropagation, core.LabelSpreading]


def closed_form(model, W, y, solve=np.linalg.solve):
    """The fixed point as one linear system, in whatever arithmetic W is in."""
    eye, known = np.eye(len(W), dtype=int), y >= 0
    Y, W = (y[:, None] == np.unique(y[known])) * 1, W * (1 - eye)
    if isinstance(model, core.LabelPropagation):
        F = solve(eye - ~known[:, None] * W / W.sum(axis=1, keepdims=True), Y)
    else:
        degrees = W.sum(axis=0)
        roots = np.sqrt(np.where(degrees > 0, degrees, 1))
        F = solve(eye - type(W.flat[0])(model.alpha) * W / roots / roots[:, None], Y)
    return (F / F.sum(axis=1, keepdims=True)).astype(float)


def partly_labelled(rows, columns=3, labelled=12):
    X, y = blobs(rows, columns)
    y[labelled:] = -1
    return X, y


@pytest.mark.parametrize("model", [*(cls() for cls in GRAPHS), core.LabelSpreading(alpha=0.99)])
@pytest.mark.parametrize(("kernel", "columns"), [("rbf", 3), ("knn", 2), ("knn", 6)])
@pytest.mark.parametrize("rows", [90, 1700])
def test_it_equals_its_closed_form(model, kernel, columns, rows):
    X, y = partly_labelled(rows, columns)
    model = core.clone(model).set_params(kernel=kernel, gamma=2, n_neighbors=15).fit(X, y)
    squares = cdist(X, X, "sqeuclidean")
    near = squares <= np.sort(squares, axis=1)[:, [14]]
    W = np.exp(-2 * squares) if kernel == "rbf" else 1.0 * near
    expected = closed_form(model, W, y)
    np.testing.assert_allclose(model.label_distributions_, expected, atol=1e-5)
    averaged = W @ expected
    np.testing.assert_allclose(
        model.predict_proba(X), averaged / averaged.sum(axis=1, keepdims=True), atol=1e-5
    )


def eliminate_exactly(A, B):
    M = np.hstack((A, B)) * decimal.Decimal(1)
    for k in range(len(M)):
        M[k] /= M[k, k]
        others = np.arange(len(M)) != k
        M[others] -= M[others][:, [k]] * M[k]
    return M[:, len(M) :]


@pytest.mark.parametrize("cls", GRAPHS)
@pytest.mark.parametrize("seed", range(2))
def test_weights_far_below_the_range_of_doubles_still_decide(cls, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(7, 2)).repeat(3, axis=0) * 5 + rng.normal(size=(21, 2)) * [0.2, 1]
    X, y = np.vstack((X, -X)), np.full(42, -1)  # mirrored, so that some rows are truly torn
    y[[0, 21]] = 0, 1
    with decimal.localcontext(prec=2500, Emin=-(10**9)):
        exponentials = np.vectorize(
            lambda z: decimal.Context(40, Emin=-(10**9)).exp(decimal.Decimal(z))
        )
        expected = closed_form(
            cls(), exponentials(-20 * cdist(X, X, "sqeuclidean")), y, eliminate_exactly
        )
    np.testing.assert_allclose(cls().fit(X, y).label_distributions_, expected, atol=1e-8)


@pytest.mark.parametrize("kernel", ["rbf", "knn"])
def test_a_label_spreads_to_the_end_of_a_long_chain(kernel):
    X, y = np.arange(1500.0)[:, None], np.full(1500, -1)
    y[:2] = 0, 1
    model = core.LabelSpreading(kernel, n_neighbors=3).fit(X, y)
    assert (model.transduction_[1:] == 1).all()


@pytest.mark.parametrize("cls", GRAPHS)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("symmetric", [True, False])
def test_a_precomputed_graph_or_a_function_is_the_same_graph(cls, container, symmetric):
    X, y = partly_labelled(80)

    def edges(A, B):
        return container(kernel_matrix("rbf", A, B + 0.3 * (not symmetric)))

    W = edges(X, X).T
    given = cls("precomputed").fit(W, y)
    expected = closed_form(given, sp.csr_array(W).toarray(), y)
    for model, queries in ((given, W), (cls(edges).fit(X, y), X)):
        np.testing.assert_allclose(model.label_distributions_, expected, atol=1e-5)
        np.testing.assert_array_equal(model.predict(queries), (W @ expected).argmax(axis=1))


@pytest.mark.parametrize("cls", GRAPHS)
@pytest.mark.parametrize("kernel", ["knn", "precomputed"])
def test_rows_that_no_label_reaches_get_the_shares_of_the_labels(cls, kernel):
    X, y = np.array([[0.0], [1], [2], [3], [90], [91], [92]]), [0, 1, 1, -1, -1, -1, -1]
    X = X if kernel == "knn" else 1.0 * (cdist(X, X) < 5)
    with pytest.warns(UserWarning, match=r"from 3 row\(s\)"):
        model = cls(kernel, n_neighbors=3).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X)[4:], [[1 / 3, 2 / 3]] * 3)


def test_running_out_of_steps_warns():
    with pytest.warns(core.ConvergenceWarning, match="max_iter=1 "):
        core.LabelPropagation("knn", max_iter=1).fit(*partly_labelled(21_000, labelled=300))


@pytest.mark.filterwarnings("ignore:No path")
@pytest.mark.parametrize("cls", GRAPHS)
def test_a_knn_graph_never_makes_sparse_rows_dense(cls):
    X = sp.random_array((2000, 200_000), density=2e-4, rng=0, format="csr")
    y = partly_labelled(2000, labelled=100)[1]
    cls("knn").fit(X[:300], y[:300])
    tracemalloc.start()
    cls("knn").fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_a_dense_graph_that_cannot_fit_is_refused_with_a_pointer_to_knn():
    with pytest.raises(core.TooLargeError, match="kernel='knn'"):
        core.LabelSpreading().fit(np.zeros((10**6, 1)), np.zeros(10**6))


SEMI_SUPERVISED = [
    *(cls(gamma=1) for cls in GRAPHS),
    core.SelfTrainingClassifier(core.GaussianNB()),
]


@pytest.mark.parametrize("model", SEMI_SUPERVISED)
def test_any_kind_of_gap_marks_a_row_without_a_label(model):
    X, y = partly_labelled(60)
    expected = model.fit(X, y).predict_proba(X)
    text = [None if code < 0 else "abc"[code] for code in y]
    signed = core.Column.from_cells("y", [None if code < 0 else int(code) - 1 for code in y])
    for labels in (
        text,
        pd.Series(text),
        [t or -1 for t in text],
        np.where(y < 0, np.nan, y),
        signed,
    ):
        np.testing.assert_allclose(model.fit(X, labels).predict_proba(X), expected)
    assert model.classes_.tolist() == [-1, 0, 1]


@pytest.mark.parametrize("model", SEMI_SUPERVISED)
@pytest.mark.parametrize(
    ("y", "message"),
    [([-1] * 4, "No row has a label"), (np.array(["a", "b", -1, -1]), "text '-1'")],
)
def test_unusable_labels_are_refused(model, y, message):
    with pytest.raises(core.InputError, match=message):
        model.fit(np.eye(4), y)


def test_self_training_needs_probabilities_and_takes_a_calibrated_kernel():
    X, y = partly_labelled(90, labelled=30)
    with pytest.raises(core.ParameterError, match="CalibratedClassifierCV"):
        core.SelfTrainingClassifier(core.SVC()).fit(X, y)
    K = kernel_matrix("rbf", X, X)
    given, plain = (
        core.SelfTrainingClassifier(
            core.CalibratedClassifierCV(core.SVC(tol=1e-9, **kernel), cv=2), 0.6
        )
        for kernel in ({"kernel": "precomputed"}, {"gamma": 0.2})
    )
    np.testing.assert_allclose(
        given.fit(K, y).predict_proba(K), plain.fit(X, y).predict_proba(X), atol=1e-6
    )
    assert given.labeled_iter_.max() > 0
    assert not hasattr(given, "decision_function")


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_neighbours_are_exact_in_clusters_that_lie_far_apart(container):
    X, y = blobs(300, 12)
    X[::2, 0] += 1.7e9
    distances, places = core.KNeighborsClassifier().fit(container(X), y).kneighbors(container(X))
    np.testing.assert_array_equal(places, cdist(X, X).argsort(axis=1)[:, :5])
    np.testing.assert_allclose(distances, np.sort(cdist(X, X), axis=1)[:, :5], atol=1e-6)


def test_every_kind_of_gap_marks_a_row_without_a_label():
    X = np.arange(6.0)[:, np.newaxis]
    for y in (["a", pd.NA, None, np.nan, -1, "b"], pd.array(["a", *[None] * 4, "b"], "string")):
        assert "".join(core.LabelSpreading(gamma=1).fit(X, y).transduction_) == "aaabbb"
    with pytest.raises(core.InputError, match="text '-1'"):
        core.LabelSpreading().fit(X, pd.Series(["a", *["-1"] * 4, "b"]))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_neighbours_under_a_high_power_do_not_depend_on_the_unit(unit):
    X, y = blobs()
    plain, scaled = (
        core.KNeighborsClassifier(p=50).fit(Z, y).predict_proba(Z) for Z in (X, X * unit)
    )
    np.testing.assert_allclose(scaled, plain)


@pytest.mark.parametrize("count", [1, 2, 40])
def test_of_neighbours_that_tie_the_earlier_rows_are_taken(count):
    X = np.random.default_rng(0).integers(0, 2, (700, 12)).astype(float)
    model = core.KNeighborsClassifier(count, metric="manhattan").fit(X[30:], np.arange(670) % 2)
    expected = np.argsort(cdist(X[:30], X[30:], "cityblock"), kind="stable")[:, :count]
    np.testing.assert_array_equal(model.kneighbors(X[:30])[1], expected)


@pytest.mark.parametrize("cls", GRAPHS)
@pytest.mark.parametrize("gamma", [0.05, 6])
def test_a_large_graph_equals_its_closed_form_whether_most_edges_count_or_few(cls, gamma):
    X = np.random.default_rng(0).random((1300, 2)) * 20
    y = np.where(np.arange(1300) % 4, -1, X.sum(axis=1) // 14).astype(int)
    expected = closed_form(cls(), np.exp(-gamma * cdist(X, X, "sqeuclidean")), y)
    np.testing.assert_allclose(cls(gamma=gamma).fit(X, y).label_distributions_, expected, atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "knn", "precomputed"])
def test_propagation_keeps_the_labels_if_every_row_has_one(kernel):
    X, y = blobs(30, 3)
    X = np.exp(-cdist(X, X)) if kernel == "precomputed" else X
    assert core.LabelPropagation(kernel).fit(X, y).transduction_.tolist() == y.tolist()
