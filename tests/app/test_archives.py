"""Export and import."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import core
from tests.fuzzing import ROUNDS, damaged_bytes, members_of, tampered, zipped
from tests.samples import blobs, mixed_table, table_estimators
from tests.server import assert_problem, pipeline, spec


def put(server, name, archive, **request):
    return server.post(f"/v1/models/{name}/import?wait=170", content=archive, **request)


def saved(model):
    core.save(model, file := io.BytesIO())
    return file.getvalue()


def test_an_export_comes_back_as_the_same_model_with_its_record(server, name):
    records, y = mixed_table()
    file = pd.DataFrame(records).assign(y=y).to_csv(index=False, sep=";", decimal=",")
    data = {"dataset": server.upload(file)["id"], "target": "y", "prepare": True}
    first = server.fit(name, spec("SVC", C=2), **data, evaluate={"cv": 2})
    reply = server.get(f"/v1/models/{name}/export")
    assert reply.headers["content-disposition"] == f'attachment; filename="{name}-1.zip"'
    assert all(member.endswith((".json", ".npy")) for member in members_of(reply.content))

    key = {"headers": {"Idempotency-Key": name}}
    copy, again = (put(server, f"{name}-copy", reply.content, **key) for _ in range(2))
    assert (copy.status_code, copy.text) == (201, again.text)
    for field in (
        "estimator",
        "columns",
        "column_types",
        "classes",
        "evaluation",
        "preparation",
        "rows",
    ):
        assert copy.json()[field] == first[field]
    question = {"X": records, "include": ["decision_scores"]}
    before = server.ask(name, **question)
    assert server.ask(f"{name}-copy", **question) == before | {"model": f"{name}-copy"}
    offline = core.load(io.BytesIO(reply.content)).predict(pd.DataFrame(records))
    assert offline.tolist() == before["predictions"]


def test_an_imported_model_goes_on_learning(server, name):
    X, y = blobs()
    model = core.GaussianNB(priors=np.array([0.2, 0.3, 0.5])).fit(X[:60], y[:60])
    assert put(server, name, saved(model)).json()["estimator"]["params"] == {
        "priors": [0.2, 0.3, 0.5]
    }
    batch = {"X": X[60:].tolist(), "y": y[60:].tolist()}
    server.ok("POST", f"/v1/models/{name}/partial_fit?wait=170", 201, json=batch)
    found = server.ask(name, X=X.tolist(), include=["probabilities"])["probabilities"]
    np.testing.assert_allclose(found, model.fit(X, y).predict_proba(X), atol=1e-9)


def test_a_model_of_a_table_that_the_library_saved_takes_raw_records(server, name):
    records, y = mixed_table()
    frame = pd.DataFrame(records)
    for model in table_estimators()[1:]:
        reply = put(server, name, saved(model.fit(frame, y)))
        assert reply.status_code == 201, reply.text
        assert server.ask(name, X=records)["predictions"] == model.predict(frame).tolist()
        body = {"content": frame.to_csv(index=False), "headers": {"Content-Type": "text/csv"}}
        found = server.ok("POST", f"/v1/models/{name}/predict", **body)
        assert found["predictions"] == model.predict(frame).tolist()


def test_what_cannot_be_served_is_refused_and_leaves_nothing(server, name):
    whole = saved(core.StandardScaler().fit([[0], [1]]))
    newer = members_of(whole)
    newer["model.json"] = json.dumps(json.loads(newer["model.json"]) | {"format": 2})
    for archive, words in (
        (b"", "not a model's archive"),
        (pickle.dumps(core.SVC()), "never opened"),
        (whole[:-30], "cut short"),
        (zipped(newer), "upgrade fitserve"),
        (saved(core.SVC()), "not been fitted"),
        (saved(core.CountVectorizer(token_pattern="(a+)+b").fit(["ab"])), "token_pattern"),
    ):
        assert_problem(put(server, name, archive), 422, words)
    assert_problem(server.get(f"/v1/models/{name}"), 404)
    bomb = bytearray(zipped({"model.json": "{}"}, zipfile.ZIP_DEFLATED))
    at = bomb.index(b"PK\x01\x02") + 24  # the size that the directory claims
    bomb[at : at + 4] = (2**32 - 2).to_bytes(4, "little")
    assert_problem(put(server, name, bytes(bomb)), 413, "MAX_UPLOAD_MB")


def test_a_record_that_could_not_be_stored_or_read_back_is_refused(server, name):
    server.fit(name, spec("StandardScaler"), X=[[0], [1]])
    members = members_of(server.get(f"/v1/models/{name}/export").content)
    whole = json.loads(members["model.json"])
    odd = ({"fit_seconds": np.nan}, {"rows": 10**30}, {"warnings": ["\ud800"]})
    documents = [whole | {"about": whole["about"] | change} for change in odd]
    for document in (*documents, whole | {"model": {"splitter": ["KFold", {"\ud800": 1}]}}):
        assert_problem(
            put(server, name, zipped(members | {"model.json": json.dumps(document)})), 422
        )
    assert len(server.every(f"/v1/models/{name}/versions")) == 1


@pytest.mark.once
def test_no_damaged_archive_causes_a_fault(server, name):
    (X, y), (records, labels), rng = blobs(), mixed_table(), np.random.default_rng(0)
    numbers = {"X": X.tolist(), "y": y.tolist()}
    for model, data in (
        (pipeline(spec("StandardScaler"), spec("SelectKBest", k=3), spec("SVC")), numbers),
        (spec("RandomForestRegressor", n_estimators=3), numbers),
        (
            spec("CalibratedClassifierCV", estimator=spec("LinearDiscriminantAnalysis"), cv=2),
            numbers,
        ),
        (spec("LogisticRegression"), {"X": records, "y": labels.tolist(), "prepare": True}),
    ):
        server.fit(name, model, **data)
        archive, statuses = server.get(f"/v1/models/{name}/export").content, set()
        for turn in range(40 * ROUNDS):
            reply = put(
                server, f"{name}-copy", (tampered if turn % 4 else damaged_bytes)(archive, rng)
            )
            statuses.add(reply.status_code)
            if reply.is_success:
                asked = server.post(f"/v1/models/{name}-copy/predict", json={"X": data["X"]})
                assert asked.status_code in (200, 413, 422), (turn, asked.text)
                server.ok("GET", f"/v1/models/{name}-copy")
            assert reply.status_code in (201, 413, 422), (turn, reply.text)
        assert {201, 422} <= statuses
