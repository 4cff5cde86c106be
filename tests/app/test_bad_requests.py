"""Bad input gets a problem that names it, and changes nothing."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.app.test_predictions import ARROW, as_arrow
from tests.server import assert_problem, pipeline, spec

ROWS, Y = [[1, 2], [2, 1], [5, 6], [6, 5]], [0, 0, 1, 1]
GOOD = {"estimator": spec("SVC"), "X": ROWS, "columns": ["age", "fare"], "y": Y}
CSR = {"shape": [1, 2], "indptr": [0, 1], "indices": [1], "data": [1.0]}


def with_cell(cell):
    return [*ROWS[:2], [5, cell], ROWS[3]]


def state(server):
    lists = [server.ok("GET", f"/v1/{kind}?limit=1000") for kind in ("models", "jobs", "datasets")]
    return lists, {key for key in server.stored() if not key.startswith("requests/")}


@pytest.fixture(scope="module")
def fares(server):
    server.fit("fares", **GOOD | {"estimator": pipeline(spec("StandardScaler"), spec("SVC"))})


BAD_ROWS = [
    ({"X": [*ROWS[:2], [5], ROWS[3]]}, ["row 2", "1 values"]),
    ({"X": with_cell("abc")}, ["'abc'", "row 2", "'fare'"]),
    ({"X": with_cell("2")}, ["'2'", "row 2", "'fare'"]),
    ({"X": with_cell(True)}, ["True", "row 2", "'fare'"]),
    ({"X": with_cell([1])}, ["[1]", "row 2", "'fare'"]),
    ({"X": with_cell(None)}, ["missing", "row 2", "'fare'"]),
    ({"X": with_cell(float("nan"))}, ["NaN", "row 2", "'fare'"]),
    ({"X": with_cell(float("inf"))}, ["infinite", "row 2", "'fare'"]),
    ({"X": with_cell(10**400)}, ["too large", "row 2", "'fare'"]),
    ({"X": [{"age": 1, "fare": 2}, {"age": 3}], "columns": None}, ["row 1", "'fare'"]),
    ({"X": ["a text"], "columns": None}, ["'text'"]),
    ({"X": [1, 2]}, ["[[1, 2]]"]),
    ({"X": []}, ["at least one row"]),
    ({"X": None}, ["X", "dataset"]),
    ({"columns": ["age", "age"]}, ["'age'"]),
    ({"target": "age"}, ["target"]),
    ({"colour": 1}, ["colour"]),
    ({"X": CSR | {"indices": [2]}}, ["X.indices", "2"]),
    ({"X": CSR | {"indices": [-1]}}, ["X.indices", "-1"]),
    ({"X": CSR | {"indptr": [0, 5]}}, ["X.indptr"]),
    ({"X": CSR | {"data": ["1"]}}, ["X.data"]),
    ({"X": CSR | {"data": [None]}}, ["missing", "row 0", "'fare'"]),
]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        *BAD_ROWS,
        ({"estimator": spec("SVC", C=-1)}, ["C", "above 0", "-1"]),
        ({"estimator": spec("SVC", C="1")}, ["C", "a number"]),
        ({"estimator": spec("SVC", kernel="cubic")}, ["kernel", "'rbf'", "'cubic'"]),
        ({"estimator": spec("SVC", gama=1)}, ["'gama'", "gamma"]),
        ({"estimator": spec("SVC", verbose=True)}, ["'verbose'"]),
        (
            {"estimator": spec("SVC", class_weight={"0": 1, "1": 1, "2": 1})},
            ["class_weight", "'2'"],
        ),
        ({"estimator": spec("SVM")}, ["SVM", "SVC"]),
        ({"estimator": spec("SelectKBest", score_func="os.system")}, ["score_func", "f_classif"]),
        ({"estimator": pipeline(spec("StandardScaler"), spec("SVC", tol=0))}, ["tol"]),
        ({"estimator": pipeline(spec("SVC"), spec("SVC"))}, ["'svc-1'", "transform"]),
        ({"estimator": pipeline()}, ["steps"]),
        ({"y": None}, ["target"]),
        ({"y": [0, 1]}, ["2 values for 4 rows"]),
        ({"y": [0, 0, None, 1]}, ["missing", "row 2"]),
        ({"y": [0, 0, "1", 1]}, ["'1'", "row 2"]),
        ({"y": [0, 0.5, 1, 1]}, ["continuous"]),
        ({"sample_weight": [1, -1, 1, 1]}, ["sample_weight", "row 1"]),
        ({"prepare": "yes"}, ["prepare"]),
    ],
)
def test_a_bad_fit_is_refused_before_it_is_queued(server, name, change, words):
    before = state(server)
    assert_problem(
        server.post(f"/v1/models/{name}/fit", content=json.dumps(GOOD | change)), 422, *words
    )
    assert state(server) == before


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"target": "survived"}, ["'survived'"]),
        ({"features": ["age", "height"]}, ["'height'"]),
        ({"features": ["age", "y"]}, ["'y'"]),
        ({"features": ["age", "fare"]}, ["'free'", "row 1", "'fare'"]),
        ({"features": ["age", "deck"]}, ["missing", "row 2", "'deck'"]),
        ({"features": ["age"], "target": "deck"}, ["'deck'", "row 2"]),
    ],
)
def test_a_bad_column_of_a_data_set_is_named(server, name, fields, words):
    dataset = server.upload("age,fare,deck,y\n1,2,3,0\n2,free,1,0\n3,4,,1\n4,5,2,1\n")
    before, body = (
        state(server),
        {"estimator": spec("SVC"), "dataset": dataset["id"], "target": "y"},
    )
    assert_problem(server.post(f"/v1/models/{name}/fit", json=body | fields), 422, *words)
    assert state(server) == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        *BAD_ROWS,
        ({"columns": ["age", "price"]}, ["'fare'"]),
        ({"X": [[1, 2, 3]], "columns": None}, ["3 values", "takes 2"]),
        ({"X": [[]], "columns": []}, ["'age'"]),
        ({"X": [[1, True]]}, ["true", "'fare'"]),
        ({"X": [[1, "x"]]}, ["'x'", "'fare'"]),
        ({"include": ["probabilities"]}, ["probabilities", "decision_function"]),
        ({"include": ["odds"]}, ["include", "decision_scores"]),
    ],
)
def test_a_bad_prediction_is_refused(server, fares, change, words):
    body = json.dumps({"X": ROWS, "columns": ["age", "fare"]} | change)
    assert_problem(server.post("/v1/models/fares/predict", content=body), 422, *words)


@pytest.mark.parametrize(
    ("media_type", "body", "words"),
    [
        ("application/json", "{", ["JSON"]),
        ("application/json", "[" * 100_000, ["JSON"]),
        ("application/json", "[]", []),
        ("text/csv", "age,price\n1,2\n", ["'fare'"]),
        ("text/csv", "age,fare\n1,2\n3\n", ["Line 3"]),
        ("text/csv", "age,fare\n1,2\n3,x\n", ["'x'", "row 1", "'fare'"]),
        ("text/csv", "age,fare\n1,\n", ["missing", "'fare'"]),
        ("text/csv", "1,2,3\n", ["3 columns"]),
        (ARROW, b"nonsense", ["Arrow"]),
        (ARROW, as_arrow({"age": [1, 2], "fare": [1, None]}), ["missing", "row 1", "'fare'"]),
        (ARROW, as_arrow({"age": [1], "fare": [[1]]}), ["'fare'", "list"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused(server, fares, media_type, body, words):
    reply = server.post(
        "/v1/models/fares/predict", content=body, headers={"content-type": media_type}
    )
    assert_problem(reply, 422, *words)


def test_a_bad_request_does_not_disturb_those_batched_with_it(server, fares):
    rows = [[[1, 2]], [[5, 6], [2, 1]], [[6, 5], [1, None]]] * 100
    with ThreadPoolExecutor(12) as pool:
        replies = pool.map(
            lambda X: server.post("/v1/models/fares/predict", json={"X": X}).json(), rows
        )
    answers = [reply.get("predictions") or "row 1 " in reply["detail"] for reply in replies]
    assert answers == [[0], [1, 0], True] * 100


def test_a_fit_that_fails_in_its_job_leaves_no_model(server, name):
    assert_problem(server.post(f"/v1/models/{name}/fit", json=GOOD | {"y": [1] * 4}), 422, "class")
    assert_problem(server.get(f"/v1/models/{name}"), 404, name)
    job = server.ok("GET", "/v1/jobs?limit=1")["items"][0]
    assert (job["status"], job["error"]["code"]) == ("failed", "invalid_data")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"y": ["0", "0", "1", "1"]}, ["share nothing"]),
        ({"y": Y, "scoring": ["neg_log_loss"]}, ["probabilities"]),
        ({"y": Y, "scoring": ["best"]}, ["scoring", "accuracy"]),
        ({}, ["y"]),
    ],
)
def test_a_bad_score_is_refused(server, fares, fields, words):
    assert_problem(server.post("/v1/models/fares/score", json={"X": ROWS} | fields), 422, *words)


def test_unknown_things_and_methods_are_problems_too(server):
    assert_problem(server.get("/v1/nothing"), 404)
    assert_problem(
        server.post("/v1/models/nobody@prod/predict", json={"X": ROWS}), 404, "nobody@prod"
    )
    assert_problem(server.get("/v1/models/fares/predict"), 405)
    assert_problem(server.put("/v1/datasets"), 405)
    assert_problem(server.post("/v1/models/a@b/fit", json=GOOD), 422, "name")
    assert_problem(
        server.post("/v1/select", json={"selector": spec("SVC"), "X": ROWS}), 422, "selector"
    )


def mutated(value, rng):
    """The document with one part, at any depth, replaced by an awkward value."""
    if value and isinstance(value, dict | list) and rng.random() < 0.85:
        key, copy = (
            rng.choice(list(value) if isinstance(value, dict) else range(len(value))),
            value.copy(),
        )
        copy[key] = mutated(value[key], rng)
        return copy
    return rng.choice(
        [
            None,
            True,
            0,
            -1,
            1.5,
            2**63,
            10**400,
            1e308,
            float("nan"),
            "",
            "\0",
            [],
            [[]],
            {},
            [None],
        ]
    )


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (
            "/v1/models/fuzzed/fit",
            GOOD
            | {
                "sample_weight": [1] * 4,
                "estimator": spec(
                    "SVC",
                    C=1,
                    gamma=1,
                    degree=2,
                    coef0=0,
                    tol=0.1,
                    cache_size=9,
                    max_iter=99,
                    kernel="poly",
                    class_weight={"0": 1},
                ),
            },
        ),
        (
            "/v1/models/fuzzed/fit",
            GOOD
            | {
                "estimator": pipeline(
                    spec("MinMaxScaler", feature_range=[0, 1]),
                    spec("SelectKBest", k=1),
                    spec("GaussianNB", priors=[0.5, 0.5], var_smoothing=0),
                )
            },
        ),
        (
            "/v1/models/fuzzed/fit",
            {
                "estimator": spec("IsotonicRegression", y_min=0, increasing="auto"),
                "X": [[1], [2]],
                "y": [1, 2],
            },
        ),
        ("/v1/models/fares/predict", {"X": CSR, "include": ["decision_scores"]}),
        ("/v1/models/fares/predict", {"X": [{"age": 1, "fare": 2}, {"age": 1, "fare": 2}]}),
        (
            "/v1/models/fares/score",
            {"X": ROWS, "y": Y, "sample_weight": [1] * 4, "scoring": ["f1", "roc_auc", "r2"]},
        ),
    ],
)
def test_no_awkward_value_gives_a_500(server, fares, path, body):
    rng = random.Random(0)
    for _ in range(150):
        content = json.dumps(mutated(body, rng))
        assert server.post(path, content=content).status_code < 500, content
