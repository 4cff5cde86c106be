"""Models as archives of JSON and arrays."""

import io
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import core
from tests.fuzzing import ROUNDS, members_of, tampered, zipped
from tests.samples import (
    answers,
    assert_same_answers,
    blobs,
    data_for,
    every_estimator,
    kernel_matrix,
    mixed_table,
    table_estimators,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

_PRECOMPUTED = [core.SVC, core.SVR, core.KernelRidge, core.Nystroem, core.LabelSpreading]
MODELS = [
    *every_estimator(),
    *table_estimators(),
    core.SelectKBest(core.f_regression, k=2),
    *(cls(kernel="precomputed") for cls in _PRECOMPUTED),
]


def saved(model):
    core.save(model, file := io.BytesIO())
    return file.getvalue()


def inputs_for(model):
    if any(repr(model) == repr(own) for own in table_estimators()):
        records, y = mixed_table()
        return [(pd.DataFrame(records), y)]
    X, y = data_for(model)
    if model.accepts.pairwise:
        return [(kernel_matrix("rbf", X, X), y)]
    pair = y if "regressor" in model.target_roles else np.minimum(y, 1)
    return [(X, y), (X.astype(np.float32), pair), *[(sp.csr_array(X), y)] * model.accepts.sparse]


@pytest.mark.parametrize("model", MODELS)
def test_it_comes_back_with_the_same_answers_and_parameters(model):
    assert repr(core.load(io.BytesIO(saved(core.clone(model))))) == repr(model)
    for X, y in inputs_for(model):
        fitted = core.clone(model).fit(X, y)
        loaded = core.load(io.BytesIO(saved(fitted)))
        assert loaded.__getstate__().keys() == fitted.__getstate__().keys()
        assert_same_answers(
            answers(loaded, X), answers(fitted, X), 1e-12 if X.shape[1] != 5 else 1e-6
        )


@pytest.mark.parametrize("model", MODELS)
def test_a_tampered_archive_is_refused_or_is_a_model_that_stays_within_its_arrays(model):
    rng, refused = np.random.default_rng(len(repr(model))), 0
    X, y = inputs_for(model)[0]
    archive = saved(core.clone(model).fit(X, y))
    for _ in range(40 * ROUNDS):
        with warnings.catch_warnings(action="ignore"):
            try:
                loaded = core.load(io.BytesIO(tampered(archive, rng)))
            except (core.FormatError, MemoryError):
                refused += 1
                continue
            try:
                answers(loaded, X)
            except Exception as error:  # with NUMBA_BOUNDSCHECK=1, a stray read is this one
                assert str(error) != "index is out of bounds"  # noqa: PT017
    assert refused


def changed(model, change):
    change(model)
    with pytest.raises(core.FormatError, match="damaged") as refusal:
        core.load(io.BytesIO(saved(model)))
    return str(refusal.value)


def test_an_index_that_compiled_code_would_follow_is_checked():
    X, y = blobs()

    def forest(part, at, value):
        model = core.RandomForestClassifier(3, random_state=0).fit(X, y)
        return changed(model, lambda m: m._trees[part].__setitem__(at, value))

    for damage in ((0, 1, 10**6), (1, (0, 0), 10), (1, (0, 1), 0), (1, (0, 1), 10**6), (4, 0, 3)):
        assert "RandomForestClassifier" in forest(*damage)
    assert "SVC" in changed(core.SVC().fit(X, y), lambda m: m.n_support_.__iadd__(1))
    changed(core.PolynomialCountSketch().fit(X), lambda m: m.indexHash_.fill(100))
    changed(core.CountVectorizer().fit(["one two"]), lambda m: m.vocabulary_.update(one=9))
    sparse = core.SVC().fit(sp.csr_array(X), y)
    changed(sparse, lambda m: m.support_vectors_.indices.__setitem__(0, 5))


def test_nothing_in_an_archive_is_run():
    class Loud:
        def __reduce__(self):
            return pytest.fail, ("it was unpickled",)

    members = members_of(saved(core.StandardScaler().fit([[0], [1]])))
    np.save(objects := io.BytesIO(), np.array([Loud()]))
    text = members["model.json"].decode()
    for archive, words in (
        (pickle.dumps(Loud()), "never opened"),
        (zipped(members | {"arrays/0.npy": objects.getvalue()}), "damaged"),
        (
            zipped(
                {"model.json": text.replace("StandardScaler", "clone")} | members_but_json(members)
            ),
            "does not have",
        ),
        (
            zipped(
                {"model.json": text.replace('"mean_"', '"transform"')} | members_but_json(members)
            ),
            "'transform'",
        ),
    ):
        with pytest.raises(core.FormatError, match=words):
            core.load(io.BytesIO(archive))


def members_but_json(members):
    return {name: content for name, content in members.items() if name != "model.json"}


def test_a_newer_format_is_refused_by_name(tmp_path):
    core.save(core.StandardScaler().fit([[0], [1]]), tmp_path / "model.zip")
    members = members_of((tmp_path / "model.zip").read_bytes())
    for key in ("format", "_format"):
        text = members["model.json"].decode().replace(f'"{key}": 1', f'"{key}": 7')
        assert json.loads(text) != json.loads(members["model.json"])
        with pytest.raises(core.FormatError, match=r"format 7.*upgrade fitserve"):
            core.load(io.BytesIO(zipped(members | {"model.json": text})))


def test_a_function_cannot_be_saved():
    with pytest.raises(core.ParameterError, match="joblib"):
        saved(core.SVC(kernel=lambda A, B: A @ B.T))
