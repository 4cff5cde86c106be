"""Tables as they come: dates, the table encoder, mixed naive Bayes and `prepare`."""

import pickle
import warnings
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import core
from core.base.dates import read_dates, spelled
from core.base.table import Table
from core.tabular.audit import suspicions
from tests.samples import blobs, dense, real_file

OUTPUTS = ["standard", "plain", "range", "flags", "codes"]


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        *(
            (text, ["2024-02-01"] * 2)
            for text in (
                "2024-02-01",
                "2024/2/1",
                "01.02.2024",
                "01.02.24",
                "1 Feb 2024",
                "01-FEB-24",
                "Feb 1, 2024",
                "February 1st 2024",
                "Thu, 01 Feb 2024 00:00:00 GMT",
                "1. Feb. 2024",
            )
        ),
        ("01/02/2024", ["2024-02-01", "2024-01-02"]),
        ("13-02-99 7:05 PM", ["1999-02-13T19:05:00", "NaT"]),
        ("2/13/2024 12:00:01.5 am", ["NaT", "2024-02-13T00:00:01.500000"]),
        ("2024-02-01T00:30+01:00", ["2024-01-31T23:30:00"] * 2),
        *(
            (text, ["NaT"] * 2)
            for text in ("2023-02-29", "1.2.24", "18.00.00", "10 11 12", "20240201", "a b 12")
        ),
    ],
)
def test_dates_in_the_usual_spellings(text, readings):
    assert spelled(read_dates([text])[:, 0]).tolist() == readings


def customers(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, rows)
    phrases = np.array(
        [["happy with it", "works very well"], ["wants a refund", "never works well"]]
    )
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(40 - 8 * y, 9)),
            "plan": np.where(
                rng.random(rows) < 0.1,
                None,
                np.array(["a", "b", "007"])[(y + rng.integers(0, 2, rows))],
            ),
            "since": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 900, rows) + 200 * y, "D"),
            "note": [
                f"{phrases[c, rng.integers(2)]} case{i}"
                for i, c in enumerate(y ^ (rng.random(rows) < 0.2))
            ],
            "paid": rng.random(rows) < 0.7 - 0.3 * y,
            "same": 1.5,
            "key": [f"k{i}" for i in range(rows)],
        }
    )
    return frame, np.array(["stays", "leaves"])[y]


ODD = pd.DataFrame(
    {
        "age": [None, 1e4],
        "plan": ["new", None],
        "since": [None, "2031-05-06"],
        "note": [None, "unheard of"],
        "paid": [None, True],
        "same": [2, None],
        "key": ["z", None],
    }
)


@pytest.mark.parametrize("output", OUTPUTS)
def test_any_table_becomes_finite_numbers_that_know_their_source(output):
    X, _ = customers()
    encoder = core.TableEncoder(output)
    rows, names = dense(encoder.fit_transform(X)), encoder.get_feature_names_out()
    assert_array_equal(rows, dense(pickle.loads(pickle.dumps(encoder)).transform(X)))
    assert len(set(names)) == rows.shape[1]
    assert all(
        name.startswith(X.columns[j]) for name, j in zip(names, encoder.sources_, strict=True)
    )
    assert encoder.treatments_[-2:] == ["left out: it is constant", "left out: no value repeats"]
    rows = np.vstack((rows, dense(encoder.transform(ODD))))
    assert np.isfinite(rows).all()
    assert rows.min() >= 0 or output == "standard"
    assert (rows % 1 == 0).all() == (output in ("flags", "codes"))


def test_the_standard_encoding_is_what_the_single_steps_give():
    X = customers()[0][["age", "plan"]]
    encoder, age = core.TableEncoder().fit(X), X["age"]
    expected = np.column_stack(
        (
            ((age - age.mean()) / age.std(ddof=0)).fillna(0),
            age.isna(),
            dense(core.OneHotEncoder().fit_transform(X[["plan"]])),
        )
    )
    assert_allclose(encoder.transform(X), expected, atol=1e-12)
    assert encoder.get_feature_names_out().tolist() == [
        "age",
        "age_missing",
        "plan_007",
        "plan_a",
        "plan_b",
        "plan_missing",
    ]
    assert encoder.transform(pd.DataFrame({"age": [None], "plan": [7]})).tolist() == [
        [0, 1, 1, 0, 0, 0]
    ]


@pytest.mark.parametrize("model", [*map(core.TableEncoder, OUTPUTS), core.MixedNB()])
def test_weights_are_copies_and_the_container_does_not_matter(model):
    X, y = customers()
    X, copies = X.drop(columns="key"), np.random.default_rng(0).integers(0, 3, len(y))

    def ask(rows, *rest):
        fitted = core.clone(model).fit(rows, *rest)
        return dense((getattr(fitted, "predict_proba", None) or fitted.transform)(X))

    assert_allclose(
        ask(X, y, copies), ask(X.loc[X.index.repeat(copies)], y.repeat(copies)), atol=1e-9
    )
    for other in (
        pl.from_pandas(X),
        X.assign(since=X["since"].dt.strftime("%d/%m/%Y")),
        X.assign(since=X["since"].dt.date, plan=X["plan"].astype("category")),
        X.assign(since=X["since"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        X.to_numpy(object).tolist(),
    ):
        assert_allclose(ask(other, y), ask(X, y), atol=1e-9)


def test_the_calendar_is_encoded_and_an_unsure_date_is_refused():
    days = pd.DataFrame({"on": pd.date_range("2024-01-01", periods=400)})
    weekend = days["on"].dt.dayofweek > 4
    model = core.prepare(core.LogisticRegression()).fit(days, weekend)
    assert model.predict([[date(2030, 6, 1)], [date(2030, 6, 3)]]).tolist() == [True, False]
    for text, words in (("01/02/2024", "day or its month"), ("soon", "should be a date")):
        with pytest.raises(core.InputError, match=f"'{text}' in row 0.*'on'.*{words}"):
            model.predict(pd.DataFrame({"on": [text]}))


def test_many_categories_are_bounded_and_sparse():
    codes = np.random.default_rng(0).zipf(1.3, 20_000)
    X = pd.DataFrame({"shop": codes})
    wide, narrow = (
        core.TableEncoder(sparse=s, categorical=["shop"]).fit_transform(X) for s in (True, False)
    )
    assert sp.issparse(wide)
    assert (narrow.shape[1], set(narrow.sum(axis=1)), set(wide.sum(axis=1))) == (101, {1}, {1})


def test_mixed_naive_bayes_is_the_product_of_the_others():
    X, y = customers()
    X = X.dropna()[["age", "plan", "note"]]
    y, words = y[X.index], core.CountVectorizer().fit_transform(X["note"])
    parts = [
        (core.GaussianNB(), X[["age"]]),
        (core.CategoricalNB(), core.OrdinalEncoder().fit_transform(X[["plan"]])),
        (core.MultinomialNB(), words),
    ]
    model = core.MixedNB().fit(X, y)
    terms = [
        part.fit(rows, y).predict_joint_log_proba(rows) - np.log(model.class_prior_)
        for part, rows in parts
    ]
    assert_allclose(model.predict_joint_log_proba(X), sum(terms) + np.log(model.class_prior_))
    left_out = X.assign(age=np.nan, plan="unseen")
    assert_allclose(model.predict_joint_log_proba(left_out), terms[2] + np.log(model.class_prior_))


def test_the_published_count_of_text_messages():
    lines = real_file("SMSSpamCollection").read_text().strip().split("\n")
    y, texts = zip(*(line.split("\t") for line in lines), strict=True)
    model = core.make_pipeline(core.CountVectorizer(), core.MultinomialNB()).fit(
        texts[:4000], y[:4000]
    )
    assert len(model[0].vocabulary_) == 7331
    assert np.sum(model.predict(texts[4000:]) == y[4000:]) == 1551


@pytest.mark.parametrize(
    "vectorizer",
    [core.CountVectorizer(min_df=3), core.TfidfVectorizer(max_df=0.4, stop_words="english")],
)
def test_a_documents_weight_is_that_many_copies(vectorizer):
    texts, copies = customers()[0]["note"], np.random.default_rng(0).integers(0, 4, 300)
    weighted, repeated = (
        vectorizer.fit(texts, None, copies),
        core.clone(vectorizer).fit(texts.repeat(copies)),
    )
    assert_allclose(dense(weighted.transform(texts)), dense(repeated.transform(texts)))
    for wrong, words in (
        ("one document", "rows and columns"),
        ([1, 2], "takes text"),
        ([["a", "b"]], "one column"),
    ):
        with pytest.raises(core.InputError, match=words):
            vectorizer.fit(wrong)


CLASSIFIERS = [
    cls()
    for name, cls in core.ESTIMATORS.items()
    if "classifier" in cls.declared_roles() and not name.startswith(("Label", "Self"))
]


@pytest.mark.filterwarnings("ignore:.*(was given|was not seen)")
@pytest.mark.parametrize(
    "model",
    [
        *CLASSIFIERS,
        core.RFECV(core.LinearSVC(), step=5),
        core.make_pipeline(core.SelectKBest(core.chi2), core.SVC()),
    ],
)
def test_every_classifier_learns_a_prepared_table(model):
    (X, y), later = customers(), customers(seed=1)
    prepared = core.prepare(model).fit(X, y)
    assert prepared.score(*later) > 0.75
    assert len(prepared.predict(ODD)) == 2


def test_a_search_prepares_each_fold_under_the_users_own_keys():
    X, y = customers()
    ours = core.prepare(core.GridSearchCV(core.SVC(), {"C": [0.1, 3]}, scoring="roc_auc")).fit(X, y)
    chain = core.make_pipeline(core.TableEncoder(), core.SVC())
    spelled_out = core.GridSearchCV(chain, {"svc__C": [0.1, 3]}, scoring="roc_auc").fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], spelled_out.cv_results_["mean_test_score"])
    assert list(ours.best_params_) == ["C"]


def test_sparse_rows_stay_sparse():
    X, y = blobs()
    rows = core.TableEncoder().fit_transform(sp.csr_array(X * (X > 1.5)))
    assert sp.issparse(rows)
    assert_allclose(rows.toarray(), X * (X > 1.5) / X.max(axis=0))
    assert core.prepare(core.GaussianNB()).fit(sp.csr_array(X), y).score(X, y) > 0.7


def test_ids_and_leaks_are_told_from_honest_columns():
    X, labels = customers()
    y, noise = (labels == "leaves") * 1, np.random.default_rng(0).normal(size=300)
    X = X.assign(
        row=np.arange(300) + 17, refund=y * (5 + noise**2), status=np.array(["open", "shut"])[y]
    )
    table = Table.from_pandas(X)

    def named(y, classes, words):
        return [
            text.split("'")[1]
            for text in suspicions(table.columns, table.names, y, classes)
            if words in text
        ]

    assert named(y, 2, "row id") == ["key", "row"]
    assert named(y, 2, "target away") == ["refund", "status"]
    assert named(np.exp(X["row"].to_numpy() / 100), 0, "target away") == ["row"]
    assert named(noise, 0, "target away") == []


@pytest.mark.parametrize(("rows", "classes"), [(24, 2), (200, 25)])
def test_few_rows_for_each_class_are_audited(rows, classes):
    table = Table.from_pandas(pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2))))
    assert suspicions(table.columns, table.names, np.arange(rows) % classes, classes) == []


@pytest.mark.filterwarnings("ignore:.*was given")
@pytest.mark.parametrize(
    "model",
    [
        core.CalibratedClassifierCV(core.MixedNB()),
        core.CalibratedClassifierCV(core.prepare(core.SVC())),
        core.CalibratedClassifierCV(core.make_pipeline(core.SimpleImputer(), core.LinearSVC())),
        core.SelfTrainingClassifier(
            core.make_pipeline(core.TableEncoder(), core.LogisticRegression())
        ),
        core.make_pipeline(
            core.RFE(core.MixedNB(), step=10, importance_getter="permutation"), core.SVC()
        ),
        core.make_pipeline(core.VarianceThreshold(), core.SVC()),
        core.make_pipeline(core.VarianceThreshold(0.01), core.SVC()),
    ],
)
def test_a_composite_learns_a_prepared_table(model):
    assert core.prepare(model).fit(*customers()).score(*customers(seed=1)) > 0.75


def test_prepare_suits_models_with_special_needs():
    X, codes = blobs()
    with pytest.warns(UserWarning, match="fit_intercept=True"):
        assert core.prepare(core.KernelRidge()).fit(X, X[:, 0] + 50).score(X, X[:, 0] + 50) > 0.99
    days = pd.DataFrame({"on": pd.date_range("2024-01-01", periods=90)})
    assert (
        core.prepare(core.IsotonicRegression()).fit(days, np.arange(90)).score(days, np.arange(90))
        > 0.99
    )
    flagged = np.column_stack((X, codes == 0))
    with pytest.warns(UserWarning, match="reg_param"):
        assert (
            core.prepare(core.QuadraticDiscriminantAnalysis())
            .fit(flagged, codes)
            .score(flagged, codes)
            > 0.8
        )
    assert not core.prepare(core.MixedNB()).accepts.sparse
    selector = core.prepare(core.SelectKBest(k=2)).set_output(transform="pandas")
    assert list(selector.fit_transform(X, codes)) == list(selector.get_feature_names_out())


def test_a_step_may_be_called_model():
    chain = core.Pipeline([("few", core.SelectKBest(k=1)), ("model", core.SVC())])
    search = core.prepare(core.GridSearchCV(chain, {"model": [core.LogisticRegression()]}))
    assert search.fit(*blobs()).best_estimator_.pipeline_[-1][-1].n_features_in_ == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_a_common_value_has_a_bin_of_its_own(sign):
    X = sign * np.array([*range(30), *[100] * 370])[:, None]
    y = np.arange(400) < 30
    assert core.prepare(core.CategoricalNB()).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"c": pd.Categorical([30, 10, 20, 10])}),
        pl.DataFrame({"c": pl.Series(["30", "10", "20", "10"], dtype=pl.Categorical)}),
        pl.DataFrame({"c": pl.Series(["30", "10", "20", "10"], dtype=pl.Enum(["10", "20", "30"]))}),
    ],
)
def test_declared_categories_are_categories(frame):
    assert_array_equal(core.TableEncoder().fit_transform(frame), np.eye(3)[[2, 0, 1, 0]])


@pytest.mark.parametrize("unit", ["D", "us", "ns"])
def test_dates_with_a_gap_are_categories_and_can_be_filled(unit):
    dates = np.array(["2024-01-02", "NaT", "2024-01-01", "2024-01-02"], f"datetime64[{unit}]")
    X = Table(("day",), (core.Column.from_array(dates),))
    assert_array_equal(core.OrdinalEncoder().fit_transform(X)[:, 0], [1, np.nan, 0, 1])
    filling = core.make_pipeline(
        core.SimpleImputer(strategy="most_frequent"), core.OrdinalEncoder()
    )
    assert_array_equal(filling.fit_transform(X)[:, 0], [1, 1, 0, 1])


def test_a_bad_cell_is_named_by_this_fits_columns_and_not_the_last_ones():
    model = core.SimpleImputer().fit(pd.DataFrame({"old": [1.0]}))
    with pytest.raises(core.InputError, match="column 2"):
        model.fit(np.array([[1, 2, np.inf]]))
    assert model.feature_names_in_.tolist() == ["old"]


def test_a_malformed_token_pattern_is_a_parameter_error():
    with pytest.raises(core.ParameterError, match="token_pattern"):
        core.CountVectorizer(token_pattern="(").fit(["some words"])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: core.CalibratedClassifierCV(model, cv=2),
        lambda model: core.GridSearchCV(model, {"alpha": [1, 2]}, cv=2),
        core.SelfTrainingClassifier,
    ],
)
def test_a_wrapper_of_a_model_of_tables_gives_probabilities(wrap):
    X, y = pd.DataFrame({"kind": list("abab") * 5, "size": np.arange(20.0)}), [0, 1] * 10
    with warnings.catch_warnings(action="ignore"):  # that every row has a label
        model = wrap(core.MixedNB()).fit(X, y)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)
