"""Selection, evaluation and searches over HTTP."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import core
from tests.samples import blobs, real_file
from tests.server import assert_problem, eventually, pipeline, spec

LDA = spec("LinearDiscriminantAnalysis")
X, CODES = blobs(150, 6, spread=2)
Y = np.array(["a", "b", "c"])[CODES]
DATA = {"X": X.tolist(), "columns": list("uvwxyz"), "y": Y.tolist()}


def select(server, selector, **data):
    return server.ok("POST", "/v1/select?wait=170", json={"selector": selector, **(DATA | data)})


def evaluate(server, estimator, **fields):
    data = {} if "dataset" in fields else DATA
    return server.ok(
        "POST", "/v1/evaluate?wait=170", json={"estimator": estimator, **(data | fields)}
    )


def column(reply, key):
    return [feature[key] for feature in reply["features"]]


def test_a_filter_gives_scores_p_values_and_ranks(server):
    reply, (scores, p_values) = select(server, spec("SelectFdr", alpha=0.01)), core.f_classif(X, Y)
    assert_allclose([column(reply, "score"), column(reply, "p_value")], [scores, p_values])
    assert column(reply, "rank") == (np.argsort(np.argsort(-scores)) + 1).tolist()
    assert reply["cv_results"] is None


def test_a_score_function_takes_options(server):
    letters = pd.read_csv(real_file("agaricus-lepiota.data"), header=None)
    codes = letters.iloc[:, 1:].apply(lambda column: pd.factorize(column)[0]).add_prefix("c")
    dataset = server.upload(codes.assign(kind=letters[0]).to_csv(index=False))["id"]
    selector = spec(
        "SelectKBest", k=1, score_func=spec("mutual_info_classif", discrete_features=True)
    )
    body = {"selector": selector, "dataset": dataset, "target": "kind"}
    reply = server.ok("POST", "/v1/select?wait=170", json=body)
    assert reply["selected"] == ["c5"]
    assert max(column(reply, "score")) == pytest.approx(0.628043, abs=5e-7)


@pytest.mark.parametrize(
    ("selector", "model"),
    [
        (spec("VarianceThreshold", threshold=4.5), core.VarianceThreshold(4.5)),
        (spec("SelectMRMR", k=2), core.SelectMRMR(k=2)),
        (
            spec("SelectPercentile", score_func="mutual_info_classif", percentile=50),
            core.SelectPercentile("mutual_info_classif", percentile=50),
        ),
        (
            spec("RFE", estimator=spec("SVC"), importance_getter="permutation"),
            core.RFE(core.SVC(), importance_getter="permutation"),
        ),
        (
            spec("SelectFromModel", estimator=spec("RandomForestClassifier", random_state=1)),
            core.SelectFromModel(core.RandomForestClassifier(random_state=1)),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_selector_answers_in_names_and_is_kept(server, name, selector, model):
    reply, kept = select(server, selector, save_as=name), model.fit(X, Y).get_support()
    assert reply["selected"] == np.array(DATA["columns"])[kept].tolist()
    assert max(f["rank"] for f in reply["features"] if f["selected"]) <= kept.sum()
    assert server.ask(name, "transform", X=X[:2].tolist())["X"] == X[:2, kept].tolist()


def test_the_wrappers_give_the_score_against_the_number_of_columns(server, name):
    reply = select(server, spec("RFECV", estimator=LDA), save_as=name)
    expected = core.RFECV(core.LinearDiscriminantAnalysis()).fit(X, Y)
    assert reply["cv_results"]["n_features"] == [1, 2, 3, 4, 5, 6]
    assert_allclose(reply["cv_results"]["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert column(reply, "rank") == expected.ranking_.tolist()
    assert server.ask(name, X=X.tolist())["predictions"] == expected.predict(X).tolist()
    results = server.ok("GET", f"/v1/models/{name}/attributes/cv_results_")["value"]
    assert results["split0_support"] == expected.cv_results_["split0_support"].tolist()

    backward = spec(
        "SequentialFeatureSelector", estimator=LDA, direction="backward", n_features_to_select=2
    )
    reply = select(server, backward, save_as=name)
    history = server.ok("GET", f"/v1/models/{name}/attributes/history_")["value"]
    assert reply["cv_results"]["mean_test_score"] == [step["score"] for step in history[::-1]]
    assert [column(reply, "rank")[step["feature"]] for step in history] == [5, 4, 3, 2]


def test_a_pipeline_that_ends_in_a_selector_selects(server):
    steps = [
        spec("StandardScaler"),
        spec("SelectKBest", k=4),
        spec("RFE", estimator=spec("LinearSVC")),
    ]
    reply = select(server, pipeline(*steps))
    assert column(reply, "name") == DATA["columns"]
    assert sorted(column(reply, "rank"), key=str) == [1, 1, 2, 3, None, None]


def test_a_selector_learns_online_if_its_model_does(server, name):
    first = {"estimator": spec("SelectFromModel", estimator=LDA), "classes": ["a", "b", "c"]}
    for rows, more in ((slice(70), first), (slice(70, None), {})):
        body = {"X": X[rows].tolist(), "y": Y[rows].tolist(), **more}
        server.ok("POST", f"/v1/models/{name}/partial_fit?wait=170", 201, json=body)
    expected = core.SelectFromModel(core.LinearDiscriminantAnalysis()).fit(X, Y).transform(X)
    assert server.ask(name, "transform", X=X.tolist())["X"] == expected.tolist()


def test_an_evaluation_is_the_librarys_on_the_recorded_folds(server):
    weights, names = (1 + CODES % 2).tolist(), ["accuracy", "neg_log_loss"]
    reply = evaluate(server, LDA, cv=3, seed=7, scoring=names, sample_weight=weights)
    assert reply["cv"] == spec("StratifiedKFold", n_splits=3, shuffle=True, random_state=7)
    cv = core.StratifiedKFold(**reply["cv"]["params"])
    expected = core.cross_validate(
        core.LinearDiscriminantAnalysis(), X, Y, cv=cv, scoring=names, sample_weight=weights
    )
    for name in names:
        folds = expected[f"test_{name}"]
        assert reply["scores"][name] == {
            "mean": folds.mean(),
            "std": folds.std(),
            "folds": folds.tolist(),
        }
    assert np.sum(reply["confusion_matrix"], axis=1).tolist() == [50, 100, 50]
    assert (
        [curve["label"] for curve in reply["curves"]["roc"]] == reply["labels"] == ["a", "b", "c"]
    )


def test_the_curves_are_out_of_fold_and_short(server):
    rows, y = blobs(5000, 2, 2, spread=2)
    data = {"X": rows.tolist(), "columns": None, "y": y.tolist()}
    reply = evaluate(server, spec("LinearSVC"), scoring="roc_auc", **data)
    (curve,) = reply["curves"]["roc"]
    false, true = curve["false_positive_rate"], curve["true_positive_rate"]
    assert (curve["label"], len(true), true[0], true[-1], false[-1]) == (1, 300, 0, 1, 1)
    assert np.trapezoid(true, false) == pytest.approx(reply["scores"]["roc_auc"]["mean"], abs=0.005)

    noise = np.random.default_rng(0).normal(size=5000).tolist()
    reply = evaluate(server, spec("RandomForestRegressor", n_estimators=10), **data | {"y": noise})
    (points,) = reply["curves"]["predicted_vs_actual"]
    assert len(points["actual"]) == 300
    assert abs(np.corrcoef(points["actual"], points["predicted"])[0, 1]) < 0.2


def test_noise_scores_at_chance_and_groups_stay_whole(server):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 5000)).round(2)).add_prefix("c")
    frame = frame.assign(y=np.arange(100) % 2, patient=np.arange(100))
    dataset = server.upload(pd.concat([frame] * 2).to_csv(index=False))["id"]
    search = spec("GridSearchCV", estimator=spec("SVC"), param_grid={"C": [1, 10]}, cv=2)
    model = pipeline(spec("StandardScaler"), spec("SelectKBest", k=50), search)
    grouped = evaluate(server, model, dataset=dataset, target="y", group="patient")
    assert grouped["cv"]["type"] == "StratifiedGroupKFold"
    assert abs(grouped["scores"]["accuracy"]["mean"] - 0.5) < 0.15
    leaky = evaluate(server, model, dataset=dataset, target="y", features=list(frame)[:5000])
    assert leaky["scores"]["accuracy"]["mean"] > 0.8


def test_a_fits_evaluation_stays_with_its_version(server, name):
    version = server.fit(name, LDA, evaluate={"cv": 4, "scoring": ["f1_macro"]}, **DATA)
    assert version["evaluation"] == evaluate(server, LDA, cv=4, scoring=["f1_macro"])
    assert server.fit(name, LDA, **DATA)["evaluation"] is None
    assert server.ok("GET", f"/v1/models/{name}@1")["evaluation"] == version["evaluation"]


def test_unlabelled_rows_are_left_out_of_the_scores(server):
    y = [int(code) - 1 if row % 3 == 0 else None for row, code in enumerate(CODES)]
    reply = evaluate(server, spec("SelfTrainingClassifier", estimator=spec("LabelSpreading")), y=y)
    assert (reply["labels"], np.sum(reply["confusion_matrix"])) == ([-1, 0, 1], 50)
    assert np.sum(reply["confusion_matrix"], axis=0).all()


def test_a_search_takes_specs_in_its_grid_and_shows_its_results(server, name):
    grid = [
        {"last": [spec("SVC", class_weight={"a": 2})], "last__C": [0.01, 1]},
        {"last": [LDA], "selectkbest__score_func": ["f_classif", spec("mutual_info_classif")]},
        {"last__class_weight": [{"b": 50}]},
    ]
    inner = pipeline(spec("SelectKBest", k=3), spec("LogisticRegression") | {"name": "last"})
    server.fit(name, spec("GridSearchCV", estimator=inner, param_grid=grid, cv=3), **DATA)

    def attribute(path):
        return server.ok("GET", f"/v1/models/{name}/attributes/{path}")["value"]

    results = attribute("cv_results_")
    assert results["param_last__C"] == [0.01, 1, None, None, None]
    assert results["params"][0]["last"] == spec("SVC", class_weight={"a": 2})
    assert attribute("best_params_") == results["params"][results["rank_test_score"].index(1)]
    assert len(attribute("estimator__selectkbest__scores_")) == 6
    assert set(server.ask(name, X=X.tolist())["predictions"]) == {"a", "b", "c"}


def test_a_long_evaluation_reports_progress(server):
    rows, y = blobs(3000, 20, spread=3)
    search = spec("GridSearchCV", estimator=spec("SVC"), param_grid={"C": list(range(1, 200))})
    body = {"estimator": search, "X": rows.tolist(), "y": y.tolist()}
    job, seen = server.ok("POST", "/v1/evaluate?wait=0", 202, json=body), set()
    eventually(
        lambda: seen.add(server.ok("GET", f"/v1/jobs/{job['id']}")["progress"]) or len(seen) > 3
    )
    assert server.ok("POST", f"/v1/jobs/{job['id']}/cancel")["kind"] == "evaluate"


def searching(grid, estimator=None, **params):
    return spec("GridSearchCV", estimator=estimator or spec("SVC"), param_grid=grid, **params)


RARE = {"y": ["rare"] * 3 + Y[3:].tolist()}


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("select", {"selector": spec("SelectKBest", k=2.5)}, ["k must be", "2.5"]),
        (
            "select",
            {"selector": spec("SelectKBest", score_func=spec("chi2", x=1))},
            ["chi2", "'x'"],
        ),
        (
            "select",
            {"selector": spec("SelectKBest", score_func="chi2")},
            ["Negative", "column 'u'"],
        ),
        ("select", {"selector": spec("SelectFpr", score_func="r_regression")}, ["p-values"]),
        ("select", {"selector": spec("RFE", estimator=spec("SVC"))}, ["permutation"]),
        (
            "select",
            {"selector": spec("RFE", estimator=LDA, importance_getter="coef_")},
            ["importance_getter"],
        ),
        ("select", {"selector": spec("RFE")}, ["estimator"]),
        ("select", {"selector": spec("SelectFromModel", estimator=LDA, prefit=True)}, ["prefit"]),
        (
            "select",
            {"selector": spec("RFECV", estimator=LDA), **RARE},
            ["'rare'", "3 row", "5 folds"],
        ),
        ("select", {"selector": spec("RFECV", estimator=LDA, scoring="f1")}, ["f1_macro"]),
        (
            "select",
            {"selector": spec("SequentialFeatureSelector", estimator=LDA, n_features_to_select=6)},
            ["n_features_to_select"],
        ),
        ("evaluate", {"estimator": LDA, **RARE}, ["'rare'", "3 row", "5 folds"]),
        ("evaluate", {"estimator": LDA, "cv": [[[0, 1], [1, 2]]]}, ["row 1", "leaks"]),
        ("evaluate", {"estimator": LDA, "cv": 1}, ["cv must be"]),
        ("evaluate", {"estimator": LDA, "cv": [[[0, 1], [999]]]}, ["row numbers"]),
        (
            "evaluate",
            {"estimator": LDA, "cv": spec("KFold"), "groups": list(range(150))},
            ["ignores"],
        ),
        ("evaluate", {"estimator": LDA, "cv": spec("GroupKFold")}, ["needs groups"]),
        ("evaluate", {"estimator": LDA, "scoring": ["r2"]}, ["'r2'", "text"]),
        (
            "evaluate",
            {"estimator": spec("SVC"), "scoring": ["neg_log_loss"]},
            ["neg_log_loss", "Calibrated"],
        ),
        ("evaluate", {"estimator": spec("StandardScaler")}, ["cannot be evaluated"]),
        ("evaluate", {"estimator": searching({"c": [1]})}, ["'c'", "'C'"]),
        ("evaluate", {"estimator": searching({"C": [1, -1]})}, ["C must be", "-1"]),
        ("evaluate", {"estimator": searching({"verbose": [0, 1]})}, ["verbose"]),
        ("evaluate", {"estimator": searching({"C": [spec("Nothing")]})}, ["Nothing"]),
        ("evaluate", {"estimator": searching({"steps": [[]]}, pipeline(LDA))}, ["steps is empty"]),
        (
            "evaluate",
            {
                "estimator": searching(
                    {"importance_getter": ["auto", "__dict__"]}, spec("RFE", estimator=LDA)
                )
            },
            ["importance_getter"],
        ),
        (
            "models/m/fit",
            {"estimator": spec("SVC"), "evaluate": {"scoring": "neg_brier_score"}},
            ["probabilities"],
        ),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_what_cannot_work_is_refused_before_it_is_queued(server, route, body, words):
    before = server.ok("GET", "/v1/jobs?limit=1")
    assert_problem(server.post(f"/v1/{route}?wait=0", json=DATA | body), 422, *words)
    assert server.ok("GET", "/v1/jobs?limit=1") == before


def test_a_grid_past_the_limit_is_refused_at_once(server):
    grid = {key: list(range(1, 1001)) for key in ("C", "gamma", "degree", "max_iter")}
    reply = server.post("/v1/evaluate", json=DATA | {"estimator": searching(grid)})
    assert_problem(reply, 413, "FITSERVE_MAX_GRID")
