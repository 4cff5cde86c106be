"""The Open Inference Protocol, on the wire."""

import json

import numpy as np
import pytest

from tests.fuzzing import ROUNDS, damaged_bytes
from tests.samples import blobs, mixed_table
from tests.server import spec

pytestmark = pytest.mark.once

X, Y = blobs()


def tensor(name, values, datatype="FP64"):
    values = np.asarray(values, object)
    return {
        "name": name,
        "shape": list(values.shape),
        "datatype": datatype,
        "data": values.ravel().tolist(),
    }


def packed(inputs, tail, **rest):
    head = json.dumps({"inputs": inputs, **rest}).encode()
    return {"content": head + tail, "headers": {"Inference-Header-Content-Length": str(len(head))}}


def binary(name, shape, datatype, size):
    return {
        "name": name,
        "shape": shape,
        "datatype": datatype,
        "parameters": {"binary_data_size": size},
    }


@pytest.fixture(scope="module")
def path(server):
    server.fit("lda", spec("LinearDiscriminantAnalysis"), X=X.tolist(), y=Y.tolist())
    server.ok("PUT", "/v1/models/lda/aliases/prod", json={"version": 1})
    return "/v2/models/lda/infer"


def test_every_form_of_input_gets_the_answers_of_v1(server, path):
    v1 = server.ask("lda", X=X.tolist(), include=["probabilities"]) | server.ask(
        "lda", "transform", X=X.tolist()
    )
    wanted = [{"name": name} for name in ("predict_proba", "transform", "predict")]
    for inputs in (
        [tensor("anything", X)],
        [tensor("nested", X) | {"data": X.tolist()}],
        [tensor(f"x{j}", X[:, j]) for j in (4, 2, 0, 1, 3)],
        [tensor(name, X[:, [j]]) for j, name in enumerate("abcde")],
    ):
        reply = server.ok(
            "POST",
            "/v2/models/lda/versions/prod/infer",
            json={"inputs": inputs, "outputs": wanted, "id": "é"},
        )
        assert (reply["id"], reply["model_name"], reply["model_version"]) == ("é", "lda", "1")
        for output, field in zip(
            reply["outputs"], ("probabilities", "X", "predictions"), strict=True
        ):
            assert (
                np.reshape(output["data"], output["shape"]).tolist()
                == np.reshape(v1[field], (120, -1)).tolist()
            )
    one = server.ok("POST", path, json={"inputs": [tensor("row", X[0])]})
    assert one["outputs"] == [
        {"name": "predict", "shape": [1, 1], "datatype": "INT64", "data": v1["predictions"][:1]}
    ]


def test_the_metadata_tells_what_infer_gives(server, path):
    found = server.ok("GET", "/v2/models/lda/versions/1")
    assert (found["versions"], found["inputs"][0]) == (
        ["1"],
        {"name": "x0", "datatype": "FP64", "shape": [-1, 1]},
    )
    reply = server.ok(
        "POST", path, json={"inputs": [tensor("X", X[:1])], "outputs": found["outputs"]}
    )
    assert [
        {"name": o["name"], "datatype": o["datatype"], "shape": [-1, o["shape"][1]]}
        for o in reply["outputs"]
    ] == found["outputs"]


def test_a_prepared_model_takes_a_tensor_of_each_type(server, name):
    records, y = mixed_table()
    server.fit(name, spec("SVC"), X=records, y=[f"é{label}" for label in y], prepare=True)
    columns = {key: [record[key] for record in records] for key in records[0]}
    texts = b"".join(len(text).to_bytes(4, "little") + text.encode() for text in columns["port"])
    inputs = [
        binary("port", [120], "BYTES", len(texts)),
        binary("paid", [120, 1], "BOOL", 120),
        tensor("size", columns["size"]),
    ]
    inputs += [tensor(key, columns[key], "BYTES") for key in ("day", "note")]
    request = packed(
        inputs, texts + bytes(columns["paid"]), parameters={"binary_data_output": True}
    )
    reply = server.post(f"/v2/models/{name}/infer", **request)
    expected = b"".join(
        b"\3\0\0\0" + label.encode() for label in server.ask(name, X=records)["predictions"]
    )
    assert reply.content[int(reply.headers["inference-header-content-length"]) :] == expected


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"json": {"inputs": []}}, "inputs"),
        ({"json": {"inputs": [tensor("X", X[:, :4])]}}, "[rows, 5]"),
        ({"json": {"inputs": [tensor("X", X) | {"shape": [10**12, 5]}]}}, "600 values"),
        ({"json": {"inputs": [tensor("X", [[1, 2, None, 4, 5]])]}}, "'x2'"),
        ({"json": {"inputs": [tensor("X", [list("abcde")], "BYTES")]}}, "number"),
        ({"json": {"inputs": [tensor("x0", [1]), tensor("x1", [1])]}}, "lacks the column 'x2'"),
        ({"json": {"inputs": [tensor(f"x{j}", [1] * (j + 1)) for j in range(5)]}}, "one length"),
        ({"json": {"inputs": [tensor("X", X)], "outputs": [{"name": "fit"}]}}, "'fit'"),
        (packed([binary("X", [1, 5], "FP32", 20)], bytes(19)), "19 bytes are left"),
        (packed([binary("X", [1, 5], "FP32", 19)], bytes(19)), "4.75 values"),
        (packed([binary("X", [1, 5], "BYTES", 5)], b"\xff\xff\xff\xffa"), "UTF-8"),
        (
            {"content": b"{}", "headers": {"Inference-Header-Content-Length": "3"}},
            "length of the JSON",
        ),
    ],
)
def test_a_wrong_request_gets_an_error_that_names_the_cause(server, path, request_, words):
    reply = server.post(path, **request_)
    assert (reply.status_code, list(reply.json())) == (400, ["error"])
    assert words in reply.json()["error"]


def test_no_damaged_request_causes_a_fault(server, path):
    rng = np.random.default_rng(0)
    whole = packed(
        [binary("x0", [2], "FP32", 8), *(tensor(f"x{j}", [1, 2]) for j in range(1, 5))],
        bytes(8),
        outputs=[{"name": "predict"}],
    )
    for _ in range(300 * ROUNDS):
        content = damaged_bytes(whole["content"][:-8], rng)
        reply = server.post(
            path,
            content=content + bytes(8),
            headers={"Inference-Header-Content-Length": str(len(content))},
        )
        assert reply.status_code in (200, 400), content
    assert server.get("/v2/models/absent/ready").status_code == 404
