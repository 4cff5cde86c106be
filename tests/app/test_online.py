"""Learning online, and the models that it came with, over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import core
from tests.app.test_kernel_machines import inline, table
from tests.samples import blobs
from tests.server import Server, assert_problem, eventually, pipeline, spec

X, Y = blobs()
FIRST = {"estimator": spec("GaussianNB"), "classes": [0, 1, 2]}


def add(server, name, rows=slice(None), status=201, wait=170, **fields):
    body = {**inline(X[rows], Y[rows]), **fields}
    return server.ok("POST", f"/v1/models/{name}/partial_fit?wait={wait}", status, json=body)


def seen(server, ref):
    return sum(server.ok("GET", f"/v1/models/{ref}/attributes/class_count_")["value"])


def numbers(server, name):
    return [v["version"] for v in server.ok("GET", f"/v1/models/{name}/versions")["items"]]


@pytest.mark.parametrize(
    "kind",
    ["GaussianNB", "BernoulliNB", "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"],
)
def test_batches_equal_one_fit(server, name, kind):
    labels = np.array(["ant", "bee", "fly"])[Y]
    first = {"estimator": spec(kind), "classes": ["fly", "ant", "bee"]}
    for rows in (slice(1), slice(1, 50), slice(50, None)):
        reply = add(server, name, rows, y=labels[rows].tolist(), **first)
        first = {}
    assert (reply["version"], reply["continues"], reply["rows"]) == (3, 2, 120)
    found = server.ask(name, X=X.tolist(), include=["probabilities"])
    expected = core.ESTIMATORS[kind]().fit(X, labels)
    assert found["predictions"] == expected.predict(X).tolist()
    np.testing.assert_allclose(found["probabilities"], expected.predict_proba(X), atol=1e-10)


def test_it_continues_a_fit_and_matches_columns_by_name(server, name):
    start = server.upload(table(X[:60], y=Y[:60]))["id"]
    server.fit(name, spec("GaussianNB"), dataset=start, target="y")
    turned = {f"c{j}": X[60:90, j] for j in (4, 3, 2, 1, 0)}
    later = server.upload(table(np.empty((30, 0)), y=Y[60:90], **turned))["id"]
    server.ok("POST", f"/v1/models/{name}/partial_fit", 201, json={"dataset": later})
    add(server, name, slice(90, None))
    found = server.ok("GET", f"/v1/models/{name}/attributes/theta_")["value"]
    np.testing.assert_allclose(found, core.GaussianNB().fit(X, Y).theta_)


def test_a_scaler_needs_no_classes(server, name):
    add(server, name, slice(60), estimator=spec("StandardScaler"))
    add(server, name, slice(60, None))
    np.testing.assert_allclose(
        server.ok("GET", f"/v1/models/{name}/attributes/mean_")["value"], X.mean(axis=0)
    )


def test_concurrent_calls_are_each_applied_once(server, name):
    def call(i):
        body = {**inline(X[: i % 12 + 1], Y[: i % 12 + 1]), **FIRST}
        key = {"Idempotency-Key": f"{name}-{i % 12}"}
        return server.ok(
            "POST", f"/v1/models/{name}/partial_fit?wait=170", 201, json=body, headers=key
        )

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(call, range(24)))
    assert {(r["version"], r["continues"]) for r in replies} == {
        (v, v - 1 or None) for v in range(1, 13)
    }
    assert seen(server, name) == sum(range(1, 13))


def test_calls_that_do_not_wait_are_applied_in_order(server, name):
    def submit(size, **fields):
        body = inline(X[:size], Y[:size]) | fields
        assert server.post(f"/v1/models/{name}/partial_fit?wait=0", json=body).is_success

    for size in range(1, 9):
        submit(size, **FIRST if size == 1 else {})
    assert add(server, name, slice(9))["version"] == 9
    assert [seen(server, f"{name}@{v}") for v in range(1, 10)] == np.cumsum(range(1, 10)).tolist()


def test_none_is_lost_or_doubled_by_a_crash(tmp_path):
    with Server(tmp_path) as server:
        add(server, "m", **FIRST)
        for _ in range(20):
            server.post("/v1/models/m/partial_fit?wait=0", json=inline(X, Y))
        eventually(lambda: len(numbers(server, "m")) > 3, pause=0)
        server.process.kill()
        server.process.wait()
        server.start()
        eventually(lambda: all(job["ended_at"] for job in server.ok("GET", "/v1/jobs")["items"]))
        assert (numbers(server, "m")[-1], seen(server, "m")) == (21, 21 * 120)


def test_from_version_drops_a_bad_batch(server, name):
    add(server, name, slice(50), **FIRST)
    add(server, name, slice(30))
    assert add(server, name, slice(7), from_version=1)["continues"] == 1
    assert [seen(server, f"{name}@{v}") for v in (1, 2, 3)] == [50, 80, 57]
    reply = server.post(f"/v1/models/{name}/partial_fit", json=inline(X, Y) | {"from_version": 9})
    assert_problem(reply, 404, f"{name}@9")


def test_keep_prunes_older_versions_that_have_no_alias(server, name):
    add(server, name, **FIRST)
    server.ok("PUT", f"/v1/models/{name}/aliases/live", json={"version": 1})

    def models():
        return {key for key in server.stored() if key.startswith("models/")}

    before = models()
    for _ in range(4):
        add(server, name, keep=2)
    assert (numbers(server, name), len(models() - before)) == ([1, 4, 5], 2)
    assert_problem(server.post(f"/v1/models/{name}@2/predict", json={"X": X.tolist()}), 404)


@pytest.mark.parametrize(
    ("started", "fields", "words"),
    [
        (False, {"classes": [0, 1, 2]}, ["estimator"]),
        (False, {"estimator": spec("GaussianNB")}, ["classes"]),
        (False, FIRST | {"classes": [0, "a"]}, ["classes"]),
        (False, FIRST | {"estimator": spec("SVC")}, ["SVC cannot learn online", "GaussianNB"]),
        (True, {"estimator": spec("GaussianNB", var_smoothing=0.1)}, ["cannot change"]),
        (True, {"classes": [0, 1, 2, 3]}, ["must stay 0, 1, 2"]),
        (True, {"y": [7] * 120}, ["7", "told of"]),
        (True, {"X": [[1, 2]] * 120}, ["takes 5"]),
        (True, {"keep": 0}, ["keep"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_nonsense_is_refused_and_changes_nothing(server, name, started, fields, words):
    if started:
        add(server, name, **FIRST)
    before = server.ok("GET", "/v1/jobs?limit=1")["items"]
    reply = server.post(f"/v1/models/{name}/partial_fit", json=inline(X, Y) | fields)
    assert_problem(reply, 422, *words)
    assert server.ok("GET", "/v1/jobs?limit=1")["items"] == before


SEMI_SUPERVISED = [
    spec("LabelPropagation", gamma=1),
    pipeline(spec("StandardScaler"), spec("LabelSpreading", kernel="knn")),
    spec("SelfTrainingClassifier", estimator=spec("LogisticRegression", class_weight="balanced")),
]


@pytest.mark.parametrize("estimator", SEMI_SUPERVISED, ids=lambda value: value["type"])
@pytest.mark.parametrize("classes", [[-1, 0, 1], ["-1", "b", "c"]], ids=str)
def test_null_or_an_empty_cell_is_a_row_without_a_label(server, name, estimator, classes):
    rows, y = blobs(spread=0.3)
    labels = [classes[code] if i < 15 else None for i, code in enumerate(y)]
    lines = (
        ",".join(map(str, [*row, "" if label is None else label]))
        for row, label in zip(rows, labels, strict=True)
    )
    stored = {
        "dataset": server.upload("\n".join(["a,b,c,d,e,kind", *lines]))["id"],
        "target": "kind",
    }
    for data in ({"X": rows.tolist(), "y": labels}, stored):
        assert server.fit(name, estimator, **data)["classes"] == classes
        found = server.ask(name, X=rows.tolist())["predictions"]
        assert np.mean([label == classes[code] for label, code in zip(found, y, strict=True)]) > 0.8
    reply = server.post(
        f"/v1/models/{name}/fit", json={"estimator": estimator, "X": [[1]], "y": [None]}
    )
    assert_problem(reply, 422, "No row has a label")


def test_self_training_shows_what_it_left_unlabelled_and_its_fitted_classifier(server, name):
    labels = [code if i < 15 else None for i, code in enumerate(Y.tolist())]
    estimator = spec("SelfTrainingClassifier", estimator=spec("LogisticRegression"), max_iter=0)
    server.fit(name, estimator, X=X.tolist(), y=labels)
    assert server.ok("GET", f"/v1/models/{name}/attributes/transduction_")["value"] == labels
    assert np.shape(
        server.ok("GET", f"/v1/models/{name}/attributes/estimator__coef_")["value"]
    ) == (3, 5)


def test_an_unseen_category_warns_only_the_request_that_holds_it(server, name):
    server.fit(
        name, spec("CategoricalNB"), X=[[0, 1], [1, 0]], y=["a", "b"], columns=["hue", "size"]
    )
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda i: server.ask(name, X=[[9 * (i % 2), 1]]), range(200)))
    assert ["'hue'" in str(reply.get("warnings")) for reply in replies] == [False, True] * 100
    assert "warnings" in server.ask(name, X=[[9, 1]], include=["probabilities"])
    assert "warnings" in server.ask(name, "score", X=[[9, 1]], y=["a"])


def test_a_batch_says_which_new_svmlight_columns_it_leaves_out(server, name):
    first = {"estimator": spec("MultinomialNB"), "classes": [0, 1]}
    for text, more, warnings in (("0 1:2 3:1\n1 2:1", first, 0), ("0 1:1\n1 2:4 4:9", {}, 1)):
        body = {"dataset": server.upload(text)["id"], **more}
        version = server.ok("POST", f"/v1/models/{name}/partial_fit?wait=170", 201, json=body)
        assert ["'4'" in warning for warning in version["warnings"]] == [True] * warnings


def test_a_batch_cannot_take_a_feature_for_its_target(server, name):
    dataset = server.upload("a,b,y\n0,1,0\n1,3,1\n0,2,0\n1,5,1")["id"]
    server.fit(name, spec("GaussianNB"), dataset=dataset, target="y")
    reply = server.post(f"/v1/models/{name}/partial_fit", json={"dataset": dataset, "target": "a"})
    assert_problem(reply, 422, "'a'", "features")
