"""Every way of sending rows gives the library's answer."""

import csv
import io
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import core
from app.registry.loading import METHODS
from app.specs import describe
from app.tables.replies import ARROW, CSV, to_table
from core.base.declaration import fitted_names
from tests.samples import blobs, data_for, every_estimator
from tests.server import assert_problem, pipeline, spec

pytestmark = pytest.mark.once

X, CODES = blobs(90, 3)
Y, NAMES = np.array(["ant", "bee", "cat"])[CODES], ["a", "b", "c"]
LOCAL = core.make_pipeline(core.StandardScaler(), core.GaussianNB()).fit(X, Y)


def as_csr(matrix):
    matrix = sp.csr_array(matrix)
    parts = {key: getattr(matrix, key).tolist() for key in ("indptr", "indices", "data")}
    return {"shape": matrix.shape, **parts}


def as_csv(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def as_arrow(columns):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=40)
    return sink.getvalue().to_pybytes()


@pytest.fixture(scope="module")
def insects(server):
    rows = [[row[0], label, *row[1:]] for row, label in zip(X.tolist(), Y, strict=True)]
    dataset = server.upload(as_csv(["a", "kind", "b", "c"], *rows))
    server.fit(
        "insects",
        pipeline(spec("StandardScaler"), spec("GaussianNB")),
        dataset=dataset["id"],
        target="kind",
    )
    return dataset


@pytest.mark.filterwarnings("ignore:The direction is unsure")
@pytest.mark.parametrize("model", every_estimator())
def test_every_estimator_answers_as_it_does_in_the_library(server, name, model):
    rows, y = data_for(model)
    weights = np.linspace(0.5, 2, len(y))
    cells = [None if cell == -1 else cell for cell in y.tolist()]
    server.fit(name, describe(model), X=rows.tolist(), y=cells, sample_weight=weights.tolist())
    model.fit(rows, y, weights)
    for action, field in (("predict", "predictions"), ("transform", "X")):
        if hasattr(model, action):
            found = np.ravel(server.ask(name, action, X=rows.tolist())[field])
            np.testing.assert_allclose(found, getattr(model, action)(rows).ravel(), atol=1e-12)
        else:
            assert_problem(
                server.post(f"/v1/models/{name}/{action}", json={"X": [[1]]}), 422, action
            )
    for field, method in METHODS.items():
        if field != "predictions" and hasattr(model, method):
            found = server.ask(name, X=rows.tolist(), include=[field])[field]
            np.testing.assert_allclose(
                found, np.nan_to_num(getattr(model, method)(rows)), atol=1e-9
            )
    for attribute in fitted_names(type(model)):
        reply = server.get(f"/v1/models/{name}/attributes/{attribute}")
        value = getattr(model, attribute, model)
        held = attribute == "feature_names_in_" or not isinstance(value, core.Estimator)
        assert reply.status_code == (200 if held else 404)


@pytest.mark.parametrize(
    "data",
    [
        {"X": X.tolist()},
        {"X": [[c, "extra", a, b] for a, b, c in X.tolist()], "columns": ["c", "note", "a", "b"]},
        {"X": [{"c": c, "more": {"nested": 1}, "b": b, "a": a} for a, b, c in X.tolist()]},
        {"X": as_csr(X)},
        {"X": as_csr(X[:, ::-1]), "columns": NAMES[::-1]},
    ],
)
def test_inline_forms(server, insects, data):
    reply = server.ask("insects", **data, include=["probabilities", "joint_log_probabilities"])
    assert (reply["model"], reply["version"], reply["classes"]) == (
        "insects",
        1,
        ["ant", "bee", "cat"],
    )
    assert reply["predictions"] == LOCAL.predict(X).tolist()
    np.testing.assert_allclose(reply["probabilities"], LOCAL.predict_proba(X))
    np.testing.assert_allclose(reply["joint_log_probabilities"], LOCAL.predict_joint_log_proba(X))


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        ("text/csv", as_csv(["c", "b", "a"], *X[:, ::-1])),
        ("text/csv; charset=utf-8", as_csv(*X)),
        ("text/csv", as_csv(*([a, y, b, c] for (a, b, c), y in zip(X, Y, strict=True)))),
        (
            ARROW,
            as_arrow({"kind": Y, "c": X[:, 2], "a": X[:, 0], "b": X[:, 1], "lists": X.tolist()}),
        ),
    ],
    ids=["header", "no header", "no header but the target", "arrow"],
)
def test_table_bodies_and_replies(server, insects, media_type, body):
    def post(accept):
        headers = {"content-type": media_type, "accept": accept}
        reply = server.post(
            "/v1/models/insects/predict?include=probabilities", content=body, headers=headers
        )
        assert reply.is_success, reply.text
        return reply

    expected = LOCAL.predict(X).tolist()
    assert post("*/*").json()["predictions"] == expected
    assert [
        r["predictions"] for r in csv.DictReader(post("text/csv").text.splitlines())
    ] == expected
    table = pa.ipc.open_stream(post(f"text/csv;q=0.5, {ARROW}").content).read_all()
    assert table["predictions"].to_pylist() == expected
    np.testing.assert_allclose(table["probabilities_bee"], LOCAL.predict_proba(X)[:, 1])


def test_a_stored_data_set_is_predicted_and_scored(server, insects):
    assert server.ask("insects", dataset=insects["id"])["predictions"] == LOCAL.predict(X).tolist()
    reply = server.ask(
        "insects", "score", dataset=insects["id"], scoring=["accuracy", "neg_log_loss"]
    )
    assert reply["scores"] == pytest.approx(
        {n: core.get_scorer(n)(LOCAL, X, Y) for n in reply["scores"]}
    )
    assert (reply["rows"], reply["labels"], len(reply["scores"])) == (90, ["ant", "bee", "cat"], 2)
    assert reply["confusion_matrix"][0][1] == np.sum((Y == "ant") & (LOCAL.predict(X) == "bee"))


def test_a_file_without_a_header_is_matched_in_its_own_order(server, name):
    dataset = server.upload(as_csv(*([*row, y] for row, y in zip(X, Y, strict=True))))
    server.fit(
        name, spec("GaussianNB"), dataset=dataset["id"], target="x3", features=["x2", "x0", "x1"]
    )
    assert server.ask(name, dataset=dataset["id"])["predictions"] == LOCAL.predict(X).tolist()
    assert server.ask(name, X=X[:, [2, 0, 1]].tolist())["predictions"] == LOCAL.predict(X).tolist()


def post_csv(server, name, action, body, accept="application/json"):
    headers = {"content-type": "text/csv", "accept": accept}
    return server.post(f"/v1/models/{name}/{action}", content=body, headers=headers)


def test_a_width_with_two_readings_is_refused(server, name):
    rows = "100,0,1,lo\n101,1,2,lo\n102,10,11,hi\n103,11,13,hi\n"
    dataset = server.upload(rows)["id"]
    server.fit(name, spec("GaussianNB"), dataset=dataset, target="x3", features=["x1", "x2"])
    assert server.ask(name, "score", dataset=dataset)["scores"] == {"accuracy": 1}
    assert post_csv(server, name, "predict", "0,1\n").json()["predictions"] == ["lo"]
    assert_problem(post_csv(server, name, "predict", "100,0,1\n"), 422, "more than one way")


def test_a_csv_body_gets_one_answer_for_each_row(server, name):
    server.fit(name, spec("MinMaxScaler"), dataset=server.upload("0 1:0 2:0\n1 1:2 2:4\n")["id"])
    reply = post_csv(
        server, name, "transform", '1,2,note\n1.0,1,"1,234"\n,,\n2,2,\n,,\n', "text/csv"
    )
    back = post_csv(server, name, "inverse_transform", reply.content).json()
    assert back["X"] == [[1, 1], [None, None], [2, 2]]
    assert_problem(post_csv(server, name, "transform", "1,2\n3,4\n"), 422, "header")
    assert_problem(post_csv(server, name, "transform", "7,oops\n3,4\n"), 422, "'oops'")


def test_a_file_with_only_the_numeric_looking_labels_is_scored(server, name):
    train = server.upload("x,y\n0,1\n1,1\n5,2\n6,2\n9,3+\n10,3+\n")
    server.fit(name, spec("GaussianNB"), dataset=train["id"], target="y")
    test = server.upload("x,y\n0,1\n6,2\n")
    assert server.ask(name, "score", dataset=test["id"])["scores"] == {"accuracy": 1}


def test_deep_pipelines_and_long_integers_are_fitted(server, name):
    estimator = spec("SVC", C=10**20)
    for _ in range(40):
        estimator = pipeline(estimator)
    server.fit(name, estimator, X=[[0], [1]], y=[0, 1])
    assert server.ask(name, X=[[1]])["predictions"] == [1]


def test_svmlight_is_matched_by_index(server, name):
    train = server.upload("0 1:1 3:-1\n0 1:2\n1 2:1 3:4\n1 3:5\n")
    server.fit(name, spec("StandardScaler", with_mean=False, with_std=False), dataset=train["id"])
    reply = server.ask(name, "transform", dataset=server.upload("0 0:9 2:7\n1 3:8 50:9\n")["id"])
    assert (reply["columns"], reply["X"]) == (
        ["1", "2", "3"],
        {**as_csr([[0, 7, 0], [0, 0, 8]]), "shape": [2, 3]},
    )


@pytest.mark.parametrize(
    "labels", [[-1, 7], ["1", "2"], [False, True], [1.0, 2.0], [2**60, 2**60 + 1]]
)
def test_labels_come_back_as_they_went_in(server, name, labels):
    y = [labels[0]] * 2 + [labels[1]] * 2
    weights = {str(labels[0]).lower(): 2}
    fitted = server.fit(name, spec("SVC", class_weight=weights), X=[[0], [1], [5], [6]], y=y)
    for found in (fitted["classes"], server.ask(name, X=[[0], [6]])["predictions"]):
        assert list(map(repr, found)) == list(map(repr, labels))
    assert server.ok("GET", f"/v1/models/{name}/attributes/class_weight_") == {"value": [2, 1]}


def test_a_transform_is_undone(server, name):
    steps = pipeline(spec("MinMaxScaler"), spec("SelectKBest", k=2))
    server.fit(name, steps, X=X.tolist(), columns=NAMES, y=Y.tolist())
    there = server.ask(name, "transform", X=X.tolist())
    back = server.ask(name, "inverse_transform", X=there["X"], columns=there["columns"])
    kept = [NAMES.index(column) for column in there["columns"]]
    assert (len(kept), back["columns"]) == (2, NAMES)
    np.testing.assert_allclose(np.array(back["X"])[:, kept], X[:, kept])


def test_gaps_come_back_as_null_and_infinities_as_the_largest_double(server, name):
    server.fit(name, spec("StandardScaler"), X=[[0, None], [1e-100, 2], [2e-100, 4]])
    assert server.ask(name, "transform", X=[[1e300, None]])["X"] == [[sys.float_info.max, None]]


def test_select_reports_every_column(server, name):
    rows = [[0, 5, 1.0], [0, 5, 3.0], [1, 5, 2.0], [1, 5, 6.0]]
    body = {"selector": spec("SelectKBest", k=1), "X": rows, "columns": NAMES, "y": [0, 0, 1, 1]}
    reply = server.ok("POST", "/v1/select", json=body | {"save_as": name})
    keys = ("name", "selected", "score", "p_value", "rank")
    assert (reply["selected"], reply["model"], reply["version"]) == (["a"], name, 1)
    assert [[feature[key] for key in keys] for feature in reply["features"]] == [
        ["a", True, sys.float_info.max, 0, 1],
        ["b", False, None, None, 3],
        ["c", False, pytest.approx(0.8), pytest.approx(0.46547752), 2],
    ]
    assert server.ask(name, "transform", X=[[7, 8, 9]])["X"] == [[7]]


def test_attributes_are_the_declared_ones_only(server, name):
    steps = pipeline(spec("StandardScaler"), {"type": "SVC", "name": "svm"})
    server.fit(name, steps, X=X.tolist(), y=Y.tolist())
    local = core.make_pipeline(core.StandardScaler(), core.SVC()).fit(X, Y)
    path = f"/v1/models/{name}/attributes/"
    assert server.ok("GET", path + "svm__n_support_")["value"] == local[-1].n_support_.tolist()
    assert server.ok("GET", path + "standardscaler__mean_")["value"] == local[0].mean_.tolist()
    for other in ("svm__coef_", "__class__", "steps", "svm___kernel"):
        assert_problem(server.get(path + other), 404, "svm__support_")


def test_text_in_a_csv_reply_cannot_run_as_a_formula(server, name):
    server.fit(name, spec("GaussianNB"), X=[[0], [1], [5], [6]], y=["=cmd()", "=cmd()", "-1", "-1"])
    reply = server.post(
        f"/v1/models/{name}/predict", json={"X": [[0], [6]]}, headers={"accept": "text/csv"}
    )
    assert list(csv.reader(reply.text.splitlines())) == [["predictions"], ["'=cmd()"], ["-1"]]


def test_a_warning_stays_with_the_version(server, name):
    server.fit(name, spec("SVC", max_iter=1), X=X.tolist(), y=Y.tolist())
    assert "max_iter=1" in server.ok("GET", f"/v1/models/{name}")["warnings"][0]


def test_a_gap_alone_on_its_line_keeps_its_row(server, name):
    server.fit(name, spec("IsotonicRegression"), X=[[0], [1]], y=[0, 1])
    reply = server.post(
        f"/v1/models/{name}/predict", json={"X": [[-1], [9], [1], [9]]}, headers={"accept": CSV}
    )
    found = pd.read_csv(io.BytesIO(reply.content))["predictions"]
    np.testing.assert_array_equal(found, [np.nan, np.nan, 1, np.nan])


@pytest.mark.parametrize("estimator", ["MinMaxScaler", "SimpleImputer", "TableEncoder"])
@pytest.mark.parametrize("kinds", ["float64 int64", "float32 float32", "int8 float32"])
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_arrow_numbers_are_read_as_json_is(server, name, estimator, kinds, compression):
    server.fit(name, spec(estimator), X=[[0.5, 0.5], [4, 8.5]], columns=["a", "b"])
    b, a = (
        pa.array(own, kind) for own, kind in zip(([2, None], [None, 3]), kinds.split(), strict=True)
    )
    table, sink = pa.table({"b": b, "note": ["x", "y"], "a": a}), io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=1)
    reply = server.post(
        f"/v1/models/{name}/transform", content=sink.getvalue(), headers={"content-type": ARROW}
    )
    assert reply.json() == server.ask(name, "transform", X=[[None, 2], [3, None]])


def test_a_model_of_tables_is_scored_on_plain_numbers(server, name):
    rows = {"X": [[0.5, 1.5], [0.7, 1.1], [4.5, 8.5], [4.1, 8.2]], "y": [0, 0, 1, 1]}
    server.fit(name, spec("GaussianNB"), prepare=True, **rows)
    assert server.ask(name, "score", **rows)["scores"] == {"accuracy": 1}


def test_an_unknown_category_among_numbers_is_named_by_its_column(server, name):
    server.fit(name, spec("OneHotEncoder"), X=[[0.5, 1.5], [2.5, 3.5]], columns=["a", "b"])
    reply = server.post(f"/v1/models/{name}/transform", json={"X": [[0.5, 7.5]]})
    assert_problem(reply, 422, "column 'b'")


def test_labels_that_arrow_cuts_into_chunks_are_written():
    labels = np.array(["x" * 100] * 200_000)
    assert pa.ipc.open_stream(to_table({"p": labels}, ARROW)).read_all().num_rows == labels.size
