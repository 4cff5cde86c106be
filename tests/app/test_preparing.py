"""From a real file as it is to a validated model, and to a prediction from a raw record."""

import io

import pandas as pd
import pytest

from benchmarks.tables import TABLES, baseline_score
from tests.core.test_tables import customers
from tests.samples import real_file
from tests.server import assert_problem, pipeline, spec

X, Y = customers()
RECORD = {
    "age": None,
    "plan": "new",
    "since": "2021-03-04",
    "note": "a refund",
    "paid": True,
    "same": 1,
    "key": "z",
}


@pytest.fixture(scope="module")
def data(server):
    return {
        "dataset": server.upload(X.assign(y=Y).to_csv(index=False))["id"],
        "target": "y",
        "prepare": True,
    }


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.file)
def test_three_requests_score_as_a_well_made_pipeline_does(server, name, table):
    dataset = server.upload(real_file(table.file).read_bytes())
    version = server.fit(
        name,
        spec(table.estimator),
        dataset=dataset["id"],
        target=table.target,
        prepare=True,
        evaluate={},
    )
    assert version["evaluation"]["scores"][table.score]["mean"] > baseline_score(table) - 0.01
    assert len(server.ask(name, X=[table.record()])["predictions"]) == 1


def test_the_published_count_of_text_messages(server, name):
    lines = real_file("SMSSpamCollection").read_bytes().splitlines(keepends=True)
    train, test = (server.upload(b"".join(part))["id"] for part in (lines[:4000], lines[4000:]))
    for model, prepare in (
        (pipeline(spec("CountVectorizer"), spec("MultinomialNB")), False),
        (spec("MultinomialNB"), True),
    ):
        server.fit(name, model, dataset=train, target="x0", prepare=prepare)
        assert round(server.ask(name, "score", dataset=test)["scores"]["accuracy"] * 1574) == 1551
        assert server.ask(name, X=["WIN a free prize, claim now", "see you at home"])[
            "predictions"
        ] == ["spam", "ham"]


def test_the_reply_says_what_was_done_and_what_looks_wrong(server, name, data):
    leaky = server.upload(X.assign(y=Y, refunded=Y == "leaves").to_csv(index=False))["id"]
    version = server.fit(name, spec("SVC"), **data | {"dataset": leaky})
    done = {
        column["name"]: (column["treatment"], column["outputs"])
        for column in version["preparation"]
    }
    assert done["age"] == ("standardised, gaps filled with the mean and marked", 2)
    assert done["plan"] == ("3 categories one-hot, gaps as one more", 4)
    assert done["key"] == ("left out: no value repeats", 0)
    assert [text[:30] for text in version["warnings"]] == [
        "Column 'key' looks like a row ",
        "Column 'refunded' alone gives ",
    ]
    assert server.ok("GET", f"/v1/models/{name}/attributes/n_support_")["value"]


def test_without_prepare_text_is_refused_with_a_pointer(server, name, data):
    reply = server.post(
        f"/v1/models/{name}/fit", json={"estimator": spec("SVC"), **data, "prepare": False}
    )
    assert_problem(reply, 422, "'plan'", "'note'", '"prepare": true')


@pytest.mark.parametrize(
    "kind", ["CategoricalNB", "ComplementNB", "MixedNB", "QuadraticDiscriminantAnalysis"]
)
def test_an_unseen_category_and_a_gap_just_work(server, name, data, kind):
    server.fit(name, spec(kind), **data)
    for records in ([RECORD], [dict.fromkeys(RECORD), RECORD]):
        assert server.ask(name, X=records, include=["probabilities"])["predictions"][-1] in (
            "stays",
            "leaves",
        )


def test_selection_is_reported_by_source_column(server, name, data):
    body = {"selector": spec("SelectKBest", k=5), "save_as": name, **data}
    reply = server.ok("POST", "/v1/select?wait=170", json=body)
    kept = [feature for feature in reply["features"] if feature["selected"]]
    assert len(kept) == 5
    assert reply["selected"] == list(dict.fromkeys(feature["name"] for feature in kept))
    assert list(dict.fromkeys(feature["name"] for feature in reply["features"])) == list(X)
    assert set(server.ask(name, "transform", X=[RECORD])["columns"]) == {f["encoded"] for f in kept}


def test_a_search_keeps_the_users_keys_and_names(server, name, data):
    model = pipeline(spec("SelectKBest"), spec("LinearSVC") | {"name": "svm"})
    search = spec("GridSearchCV", estimator=model, param_grid={"svm__C": [1e-9, 1]})
    evaluation = server.ok("POST", "/v1/evaluate?wait=170", json={"estimator": search, **data})
    assert len(evaluation["preparation"]) == 7
    server.fit(name, search, **data)
    assert server.ok("GET", f"/v1/models/{name}/attributes/best_params_")["value"] == {"svm__C": 1}
    assert (
        len(server.ok("GET", f"/v1/models/{name}/attributes/estimator__svm__coef_")["value"][0])
        == 10
    )


def test_inline_records_are_prepared_too_but_not_online(server, name):
    records = (
        X.assign(since=X["since"].astype(str))
        .astype(object)
        .where(X.notna(), None)
        .to_dict("records")
    )
    version = server.fit(name, spec("GaussianNB"), X=records, y=Y.tolist(), prepare=True)
    assert "weekday" in version["preparation"][2]["treatment"]
    assert server.ask(name, X=[RECORD])["predictions"] == ["leaves"]
    reply = server.post(f"/v1/models/{name}/partial_fit", json={"X": records, "y": Y.tolist()})
    assert_problem(reply, 422, "prepare", "online")


def test_a_column_transformer_in_each_of_its_forms(server, name, data):
    parts = [
        {"name": "n", "transformer": spec("SimpleImputer", strategy="median"), "columns": ["age"]},
        ["c", spec("OneHotEncoder", handle_unknown="ignore"), ["plan"]],
        spec("CountVectorizer", vocabulary=["refund"]) | {"columns": "note"},
    ]
    server.fit(
        name,
        spec("ColumnTransformer", transformers=parts, sparse_threshold=0),
        **data | {"prepare": False},
    )
    reply = server.ask(name, "transform", X=[RECORD | {"plan": "007"}])
    assert dict(zip(reply["columns"], reply["X"][0], strict=True)) == {
        "n__age": pytest.approx(X["age"].median()),
        "c__plan_007": 1,
        "c__plan_a": 0,
        "c__plan_b": 0,
        "c__plan_nan": 0,
        "countvectorizer__refund": 1,
    }
    assert server.ok("GET", f"/v1/models/{name}/attributes/c__categories_")["value"] == [
        ["007", "a", "b", None]
    ]


def test_text_that_we_write_cannot_run_as_a_formula(server, name):
    cells = ["=1+1", "@SUM(A1)", "-1", "+cmd|x", "plain"]
    server.fit(
        name,
        spec("SimpleImputer", strategy="constant"),
        X=[{"=name": cell, "n": -1} for cell in cells],
    )
    body = {"X": [{"=name": cell, "n": -1} for cell in cells]}
    reply = server.post(f"/v1/models/{name}/transform", json=body, headers={"accept": "text/csv"})
    assert pd.read_csv(io.StringIO(reply.text), dtype=str).to_dict("list") == {
        "'=name": ["'=1+1", "'@SUM(A1)", "-1", "'+cmd|x", "plain"],
        "n": ["-1"] * 5,
    }
