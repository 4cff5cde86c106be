"""Arrays of other libraries are computed on where they are."""

import pickle
import pickletools

import array_api_compat
import array_api_strict
import numpy as np
import pytest

import core
from core.numerics.devices import to_host
from tests.samples import answers, assert_same_answers, blobs

KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian", "cosine", "chi2", "additive_chi2"]
MODELS = [
    core.GaussianNB(),
    core.LinearDiscriminantAnalysis(),
    core.LinearDiscriminantAnalysis("eigen", "auto", store_covariance=True),
    *(core.Nystroem(kernel, n_components=5, random_state=0) for kernel in KERNELS),
]
each_model = pytest.mark.parametrize("model", MODELS)


@pytest.fixture(params=["strict", "torch cpu", "torch cuda"])
def put(request):
    if request.param == "strict":  # an array on this device refuses to become NumPy's unasked
        return lambda x: array_api_strict.asarray(x, device=array_api_strict.Device("device1"))
    torch, device = pytest.importorskip("torch"), request.param.split()[1]
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return lambda x: torch.asarray(x, device=device)


def methods(model):
    return [
        name
        for name in (
            "predict",
            "predict_proba",
            "predict_log_proba",
            "decision_function",
            "transform",
        )
        if hasattr(model, name)
    ]


def assert_beside(array, X):
    assert type(array) is type(X)
    assert array_api_compat.device(array) == array_api_compat.device(X)


@each_model
@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_answers_are_numpys_and_stay_on_the_device(model, put, kind, classes):
    X, y = blobs(classes=classes)
    X, weights = np.abs(X).astype(kind), np.arange(120.0) % 3
    plain, moved = (
        core.clone(model).fit(X, y, weights),
        core.clone(model).fit(put(X), put(y), put(weights)),
    )
    for name in methods(model):
        found, expected = getattr(moved, name)(put(X)), getattr(plain, name)(X)
        assert_beside(found, put(X))
        assert to_host(found).dtype == expected.dtype
        np.testing.assert_allclose(
            to_host(found), expected, atol=1e-9 if kind is np.float64 else 1e-4
        )
    for name, value in vars(plain).items():
        if name.endswith("_") and isinstance(value, np.ndarray):
            assert_beside(getattr(moved, name), put(X))
            np.testing.assert_allclose(to_host(getattr(moved, name)), value, atol=1e-5)


@each_model
def test_a_saved_model_needs_neither_the_device_nor_its_library(model, put):
    X, y = blobs()
    X = np.abs(X)
    saved = pickle.dumps(core.clone(model).fit(put(X), put(y)), protocol=2)
    named = {
        arg.split()[0].split(".")[0]
        for op, arg, _ in pickletools.genops(saved)
        if op.name == "GLOBAL"
    }
    assert named <= {"core", "numpy", "_codecs"}
    assert_same_answers(answers(pickle.loads(saved), X), answers(core.clone(model).fit(X, y), X))


@pytest.mark.parametrize("model", [*MODELS[:2], core.Nystroem(gamma=0.3, random_state=0)])
def test_offsets_and_far_rows_lose_nothing_there_either(model, put):
    X, y = blobs()
    X[:, 0] += 1.7e9
    X[::2, 1] += 1e7 * (not model.needs_target)
    name, queries = methods(model)[-1], np.vstack((X, X * 1e20))
    expected = getattr(core.clone(model).fit(X, y), name)(queries)
    found = getattr(core.clone(model).fit(put(X), y), name)(put(queries))
    np.testing.assert_allclose(to_host(found), expected, 1e-6, 1e-6)


@pytest.mark.parametrize("model", MODELS[:2])
def test_batches_text_labels_and_scores(model, put):
    X, y = blobs()
    labels, model = np.array(["a", "b", "c"])[y], core.clone(model)
    for rows in (slice(60), slice(60, None)):
        model.partial_fit(put(X[rows]), labels[rows], ["a", "b", "c"])
    assert model.predict(put(X)).tolist() == core.clone(model).fit(X, labels).predict(X).tolist()
    assert model.fit(put(X), put(y)).score(put(X), put(y)) == model.score(X, y) > 0.5


@each_model
def test_a_bad_cell_is_refused_by_row_and_column(model, put):
    X, y = blobs()
    X, bad = np.abs(X), np.abs(X)
    bad[17, 3] = np.nan
    with pytest.raises(core.InputError, match=r"row 17 .*column 3"):
        core.clone(model).fit(put(bad), y)
    for name in methods(model):
        with pytest.raises(core.InputError, match=r"row 17 .*column 3"):
            getattr(core.clone(model).fit(put(X), y), name)(put(bad))


def test_any_other_estimator_copies_the_rows_to_numpy(put):
    X, y = blobs()
    np.testing.assert_array_equal(
        core.SVC().fit(put(X), put(y)).predict(put(X)), core.SVC().fit(X, y).predict(X)
    )
