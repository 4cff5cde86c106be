"""The SVMs, kernel maps, kernel ridge and calibration over HTTP."""

import json

import numpy as np
import pytest

import core
from tests.samples import blobs
from tests.server import assert_problem, eventually, pipeline, spec

pytestmark = pytest.mark.once


def inline(X, y):
    return {"X": X.tolist(), "y": y.tolist()}


def table(X, **more):
    columns = {f"c{j}": column for j, column in enumerate(X.T)} | more
    rows = (",".join(map(repr, row)) for row in np.column_stack([*columns.values()]).tolist())
    return "\n".join([",".join(columns), *rows]).encode()


@pytest.mark.parametrize(
    "estimator", [spec("LinearSVC", C=2), pipeline(spec("StandardScaler"), spec("NuSVC"))], ids=str
)
def test_asking_an_svm_for_probabilities_shows_a_spec_that_gives_them(server, estimator):
    data = inline(*blobs())
    server.fit("margins", estimator, **data)
    asked = {"X": data["X"], "include": ["probabilities"]}
    reply = server.post("/v1/models/margins/predict", json=asked)
    detail = assert_problem(reply, 422, "CalibratedClassifierCV")["detail"]
    scored = server.post("/v1/models/margins/score", json=data | {"scoring": ["neg_log_loss"]})
    assert_problem(scored, 422, shown := detail[detail.index("{") :])
    assert json.loads(shown)["params"]["estimator"] == estimator
    server.fit("chances", json.loads(shown), **data)
    np.testing.assert_allclose(np.sum(server.ask("chances", **asked)["probabilities"], axis=1), 1)


def test_the_probability_parameter_shows_the_spec_too(server):
    body = {"estimator": spec("SVC", C=3, probability=True), **inline(*blobs())}
    reply = server.post("/v1/models/old/fit", json=body)
    assert_problem(reply, 422, "CalibratedClassifierCV", json.dumps(spec("SVC", C=3)))


@pytest.mark.parametrize(
    ("cv", "in_python"),
    [
        (3, core.StratifiedGroupKFold(3)),
        (
            spec("GroupKFold", shuffle=True, random_state=1),
            core.GroupKFold(shuffle=True, random_state=1),
        ),
        ([[list(range(60)), list(range(60, 120))]], [(np.arange(60), np.arange(60, 120))]),
    ],
    ids=["number", "splitter", "listed"],
)
def test_folds_groups_and_class_weights_reach_a_nested_estimator(server, cv, in_python):
    (X, y), groups = blobs(), np.arange(120) // 5
    calibrated = spec("CalibratedClassifierCV", estimator=spec("SVC", class_weight={"1": 3}), cv=cv)
    server.fit("folds", pipeline(calibrated), **inline(X, y), groups=groups.tolist())
    expected = core.CalibratedClassifierCV(core.SVC(class_weight={1: 3}), cv=in_python)
    found = server.ask("folds", X=X.tolist(), include=["probabilities"])["probabilities"]
    np.testing.assert_allclose(found, expected.fit(X, y, groups=groups).predict_proba(X))


@pytest.mark.parametrize(
    ("estimator", "more", "words"),
    [
        (spec("CalibratedClassifierCV", cv=spec("KFold")), {"groups": [0, 1] * 60}, ["ignores"]),
        (spec("CalibratedClassifierCV", cv=spec("KFold", n_splits=1)), {}, ["n_splits"]),
        (spec("CalibratedClassifierCV", cv=spec("SVC")), {}, ["cv", "KFold"]),
        (spec("CalibratedClassifierCV", cv="five"), {}, ["cv must be"]),
        (spec("CalibratedClassifierCV", estimator=spec("SVR")), {}, ["classifier"]),
        (spec("LinearSVC", penalty="l1", loss="hinge"), {}, ["squared_hinge"]),
        (spec("AdditiveChi2Sampler"), {}, ["Negative", "row 0"]),
        (spec("SVR"), {"y": [[1, 2]] * 120}, ["2 columns"]),
        (spec("KernelRidge"), {"y": [[1, 2]] * 119 + [[1]]}, ["row 119"]),
        (spec("KernelRidge"), {"y": [[1, 2]] * 119 + [[1, None]]}, ["row 119", "missing"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_nonsense_is_refused_before_it_is_queued(server, estimator, more, words):
    before = server.ok("GET", "/v1/jobs?limit=1")["items"]
    body = {"estimator": estimator, **inline(*blobs()), **more}
    assert_problem(server.post("/v1/models/nonsense/fit", json=body), 422, *words)
    assert server.ok("GET", "/v1/jobs?limit=1")["items"] == before


def test_a_kernel_matrix_that_cannot_fit_is_refused_before_it_is_queued(server):
    X = np.arange(60_000.0)[:, None]
    ridge = pipeline(spec("StandardScaler"), spec("KernelRidge", kernel="rbf"))
    body = {"estimator": ridge, "dataset": server.upload(table(X, y=X[:, 0]))["id"], "target": "y"}
    reply = server.post("/v1/models/huge/fit?wait=0", json=body)
    assert_problem(reply, 413, "60,000 x 60,000", "28.8 GB", "Nystroem", "JOB_MEMORY_MB")


def test_several_targets_inline_and_from_a_data_set(server):
    X, y = blobs()
    Y, ridge = np.column_stack((y, X[:, 0] ** 2)), spec("KernelRidge", kernel="rbf", alpha=[1, 0.1])
    expected = core.KernelRidge([1, 0.1], kernel="rbf").fit(X, Y)
    stored = {"dataset": server.upload(table(X, a=Y[:, 0], b=Y[:, 1]))["id"]}
    for fitted, scored in ((inline(X, Y), inline(X, Y)), (stored | {"target": ["a", "b"]}, stored)):
        server.fit("several", ridge, **fitted)
        np.testing.assert_allclose(
            server.ask("several", X=X.tolist())["predictions"], expected.predict(X)
        )
        assert server.ask("several", "score", **scored)["scores"]["r2"] == pytest.approx(
            expected.score(X, Y)
        )
    turned = server.ask("several", "score", **stored, target=["b", "a"])
    assert turned["scores"]["r2"] == pytest.approx(expected.score(X, Y))
    types = {"content-type": "text/csv", "accept": "text/csv"}
    reply = server.post("/v1/models/several/predict", content=table(X), headers=types)
    assert reply.text.startswith('"predictions_0","predictions_1"\n')


def test_several_targets_in_a_file_without_a_header(server):
    X, y = blobs()
    data = {"dataset": server.upload(table(X, y=y).partition(b"\n")[2])["id"]}
    server.fit("bare", spec("KernelRidge"), **data, target=["x5", "x0"])
    Y = np.column_stack((y, X[:, 0]))
    expected = core.KernelRidge().fit(X[:, 1:], Y).score(X[:, 1:], Y)
    assert server.ask("bare", "score", **data)["scores"]["r2"] == pytest.approx(expected)


def test_a_score_of_very_many_targets_is_held_to_the_limit(server):
    server.fit("many", spec("KernelRidge"), X=[[1], [2]], y=[[1] * 9000, [2] * 9000])
    reply = server.post("/v1/models/many/score", json={"X": [[1]] * 3000, "y": [1] * 3000})
    assert_problem(reply, 413, "REPLY_CELLS")


def test_outliers_need_no_target(server):
    X = blobs()[0]
    server.fit("novel", spec("OneClassSVM", nu=0.1), X=X.tolist())
    reply = server.ask("novel", X=[X.mean(axis=0).tolist(), [50] * 5], include=["sample_scores"])
    assert reply["predictions"] == [1, -1]
    assert reply["sample_scores"][0] > reply["sample_scores"][1] == 0
    reply = server.post("/v1/models/novel/score", json=inline(X, X[:, 0]))
    assert_problem(reply, 422, "sample_scores")


def test_a_dense_reply_to_sparse_rows_is_held_to_the_limit(server):
    server.fit("waves", spec("RBFSampler", n_components=10_000), X=[[1.0]])
    X = {"shape": [3000, 1], "indptr": [0] * 3001, "indices": [], "data": []}
    assert_problem(server.post("/v1/models/waves/transform", json={"X": X}), 413, "REPLY_CELLS")


def test_progress_moves_through_nystroem_and_a_linear_svm(server):
    X, y = blobs(60_000, 4, 2, spread=2)
    chain = pipeline(spec("Nystroem", n_components=600), spec("LinearSVC", loss="hinge"))
    body = {"estimator": chain, "dataset": server.upload(table(X, y=y))["id"], "target": "y"}
    job, seen = server.ok("POST", "/v1/models/long/fit?wait=0", 202, json=body)["id"], []

    def ended():
        seen.append(server.ok("GET", f"/v1/jobs/{job}"))
        return seen[-1]["status"] not in ("queued", "running")

    eventually(ended)
    fractions = [each["progress"] for each in seen]
    assert seen[-1]["status"] == "succeeded"
    assert fractions == sorted(fractions)
    assert any(0 < fraction < 1 for fraction in fractions)
