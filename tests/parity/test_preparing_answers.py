"""The preparing steps agree with scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import compose, pipeline
from sklearn.utils import all_estimators

import core
from tests.samples import dense, real_file

THEIRS = dict(all_estimators())
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def both(name, **params):
    return core.ESTIMATORS[name](**params), THEIRS[name](**params)


def assert_same(ours, other):
    assert (sp.issparse(ours), ours.dtype, ours.shape) == (
        sp.issparse(other),
        other.dtype,
        other.shape,
    )
    if ours.dtype == object:
        assert (
            pd.DataFrame(ours).fillna("gap").to_numpy().tolist()
            == pd.DataFrame(other).fillna("gap").to_numpy().tolist()
        )
    else:
        assert (
            abs(
                sp.csr_array(np.nan_to_num(ours) if ours is dense(ours) else ours)
                - sp.csr_array(np.nan_to_num(other) if other is dense(other) else other)
            ).max()
            < 1e-12
        )


def mixed(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "port": rng.choice(list("SCQXY"), rows, p=[0.5, 0.25, 0.15, 0.06, 0.04]),
            "sex": rng.choice(["f", "m"], rows),
            "size": rng.integers(1, 5, rows),
            "age": rng.integers(1, 8, rows) / 2,
        }
    )
    frame.loc[rng.random(rows) < 0.2, ["port", "age"]] = np.nan
    return frame


LATER = mixed(40, 1).replace({"Q": "new", 4: 9})


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("OneHotEncoder", {"handle_unknown": "ignore"}),
        ("OneHotEncoder", {"drop": "first", "sparse_output": False, "dtype": np.int32}),
        ("OneHotEncoder", {"drop": "if_binary", "handle_unknown": "ignore"}),
        ("OneHotEncoder", {"drop": ["C", "m", 2, np.nan]}),
        ("OneHotEncoder", {"min_frequency": 0.13, "handle_unknown": "infrequent_if_exist"}),
        ("OneHotEncoder", {"max_categories": 3, "drop": "first", "handle_unknown": "ignore"}),
        (
            "OneHotEncoder",
            {
                "categories": [["S", "C", np.nan], ["m", "f"], [1, 7], [0.5]],
                "handle_unknown": "ignore",
            },
        ),
        ("OrdinalEncoder", {}),
        ("OrdinalEncoder", {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}),
        (
            "OrdinalEncoder",
            {
                "handle_unknown": "use_encoded_value",
                "unknown_value": -1,
                "encoded_missing_value": -2,
                "max_categories": 3,
            },
        ),
    ],
    ids=str,
)
@pytest.mark.parametrize("container", [lambda frame: frame, lambda frame: frame.to_numpy(object)])
def test_encoders(name, params, container):
    (ours, other), X = both(name, **params), container(mixed(200))
    found = ours.fit_transform(X)
    assert_same(found, other.fit_transform(X))
    assert_array_equal(ours.get_feature_names_out(), other.get_feature_names_out())
    assert str([own.tolist() for own in ours.categories_]) == str(
        [own.tolist() for own in other.categories_]
    )
    if "max_categories" not in params:  # with which its own inverse fails, or is another category
        assert_same(ours.inverse_transform(found), other.inverse_transform(found))
    else:
        port, back = mixed(200)["port"], ours.inverse_transform(found)[:, 0]
        assert set(back[port == "S"]) == {"S"}
        assert set(back[port == "Y"]) == {"infrequent_sklearn"}
    if "handle_unknown" in params:
        assert_same(ours.transform(container(LATER)), other.transform(container(LATER)))
    else:
        with pytest.raises(ValueError, match=r"'new' is in row \d+"):
            ours.transform(container(LATER))


@pytest.mark.parametrize(
    "strategy",
    ["mean", "median", "most_frequent", "constant", np.max],
)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, pd.DataFrame, np.float32])
@pytest.mark.parametrize(
    "params",
    [{}, {"add_indicator": True, "missing_values": -1}, {"keep_empty_features": True}],
    ids=str,
)
def test_imputing_numbers(strategy, container, params):
    rng = np.random.default_rng(0)
    X, gap = rng.integers(0, 4, (60, 6)) / 2, params.get("missing_values", np.nan)
    X[rng.random(X.shape) < [0, 0.2, 0.5, 1, 0.1, 0.3]] = gap
    if callable(strategy):  # whose answer for no values it keeps, even if that is NaN
        X[0] = 1
    ours, other = (
        each.fit(container(X)) for each in both("SimpleImputer", strategy=strategy, **params)
    )
    found, expected = (each.transform(container(X[::-1])) for each in (ours, other))
    assert (found.dtype, sp.issparse(found)) == (expected.dtype, sp.issparse(expected))
    assert_allclose(dense(found), dense(expected), rtol=1e-6)
    assert_array_equal(ours.get_feature_names_out(), other.get_feature_names_out())


@pytest.mark.parametrize(
    "params", [{"strategy": "most_frequent"}, {"strategy": "constant", "add_indicator": True}]
)
def test_imputing_text(params):
    ours, other = (each.fit(mixed(200)) for each in both("SimpleImputer", **params))
    assert_same(ours.transform(LATER), other.transform(LATER))


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"lowercase": False, "binary": True, "stop_words": ["to", "you"]},
        {"ngram_range": (1, 2), "min_df": 2, "max_df": 0.1, "strip_accents": "unicode"},
        {"ngram_range": (2, 3), "stop_words": ["to"], "strip_accents": "ascii"},
        {"analyzer": "char", "ngram_range": (1, 3)},
        {"analyzer": "char_wb", "ngram_range": (4, 5), "min_df": 0.01},
        {"token_pattern": r"\b(\w)\w*", "max_features": 10},
        {"tokenizer": str.split, "preprocessor": str.upper},
        {"vocabulary": ["call", "now", "i", "nowhere_at_all"]},
    ],
    ids=str,
)
def test_vectorisers_on_the_text_messages(name, params):
    texts = [
        line.partition("\t")[2] for line in real_file("SMSSpamCollection").read_text().split("\n")
    ]
    texts[:2] = ["Crème brûlée à l'İSTANBUL: x_1 ½ ٣٤ 東京", ""]
    ours, other = both(name, **params)
    assert_same(ours.fit_transform(texts[:700]), other.fit_transform(texts[:700]))
    assert ours.vocabulary_ == other.vocabulary_
    for later in (texts[700:1000], texts[700:702]):
        assert_same(ours.transform(pd.Series(later)), other.transform(later))


@pytest.mark.parametrize(
    "params",
    [{"norm": "l1", "sublinear_tf": True}, {"norm": None, "smooth_idf": False}, {"use_idf": False}],
)
def test_tf_idf_options(params):
    texts = ["one two two three", "two three three three", "four", "one two two three"]
    assert_same(*(each.fit_transform(iter(texts)) for each in both("TfidfVectorizer", **params)))


@pytest.mark.parametrize(
    "params",
    [
        {},
        {
            "remainder": "passthrough",
            "sparse_threshold": 1.0,
            "transformer_weights": {"numbers": 2},
        },
        {"verbose_feature_names_out": False, "sparse_threshold": 0.0},
    ],
    ids=str,
)
def test_a_column_transformer_of_our_steps_or_theirs(params):
    def build(steps, chain, join):
        numbers = chain(steps["SimpleImputer"](strategy="median"), steps["StandardScaler"]())
        text = chain(
            steps["SimpleImputer"](strategy="most_frequent"),
            steps["OneHotEncoder"](handle_unknown="ignore"),
        )
        parts = [
            ("numbers", numbers, ["Age", "Fare"]),
            ("text", text, ["Sex", "Embarked"]),
            ("words", steps["TfidfVectorizer"](min_df=5), "Name"),
            ("none", "drop", slice("Ticket", "Ticket")),
            ("cabin", "drop", [10]),
            ("kept", "passthrough", lambda X: ["Pclass"]),
        ]
        return join(parts, **params)

    table = pd.read_csv(real_file("titanic_train.csv"))
    other = build(THEIRS, pipeline.make_pipeline, compose.ColumnTransformer).fit(table[:700])
    for steps, chain in ((core.ESTIMATORS, core.make_pipeline), (THEIRS, pipeline.make_pipeline)):
        ours = build(steps, chain, core.ColumnTransformer).fit(table[:700])
        assert_same(ours.transform(table[700:].iloc[:, ::-1]), other.transform(table[700:]))
        assert_array_equal(ours.get_feature_names_out(), other.get_feature_names_out())
        assert ours.output_indices_ == other.output_indices_
