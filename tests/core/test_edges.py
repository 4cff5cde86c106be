"""Particular promises of the smaller estimators, and of the input that they read."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.preprocessing import FunctionTransformer

import core
from tests.samples import ROOT, blobs


def test_gaussian_nb_ignores_the_unit_of_each_column_and_constant_columns():
    X, y = blobs()
    other = np.column_stack([X * [1e-9, 1, 1e9, 1e4, 1], np.full(len(X), 0.3)])
    model = core.GaussianNB().fit(other, y)
    other[:, -1] = 99
    np.testing.assert_allclose(
        model.predict_proba(other), core.GaussianNB().fit(X, y).predict_proba(X)
    )


def test_gaussian_nb_is_not_swayed_by_a_rounding_error():
    X, y = blobs()
    model = core.GaussianNB().fit(np.c_[X, np.where(y == 2, 0.1 + 0.2, 0.3)], y)
    assert (
        model.predict(np.c_[X, np.full(len(X), 0.3)]) == core.GaussianNB().fit(X, y).predict(X)
    ).all()


def test_a_parameter_set_after_fit_takes_effect_at_once():
    model = core.IsotonicRegression().fit([1, 2], [1, 2]).set_params(out_of_bounds="clip")
    assert model.predict([9]).tolist() == [2]
    selector = core.SelectKBest(k=1).fit(*blobs())
    selector.k = 3
    assert selector.transform(blobs()[0]).shape[1] == 3


def test_gaussian_nb_never_predicts_a_class_that_it_has_not_seen():
    model = core.GaussianNB(priors=[0.9, 0.05, 0.05])
    model.partial_fit([[1.0], [2.0], [5.0], [6.0]], ["b", "b", "c", "c"], classes=["a", "b", "c"])
    assert model.predict([[0.0], [1e9]]).tolist() == ["b", "c"]
    assert model.predict_proba([[0.0], [1e9]])[:, 0].tolist() == [0, 0]
    with pytest.raises(core.InputError, match="'d'"):
        model.partial_fit([[1.0]], ["d"])


def test_gaussian_nb_without_smoothing_still_gives_probabilities():
    model = core.GaussianNB(var_smoothing=0).fit([[1.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1])
    np.testing.assert_allclose(model.predict_proba([[1.0], [1.5]]), np.eye(2), atol=1e-9)


@pytest.mark.parametrize("priors", [[1.5, -0.5], [0.5, 0.4], [1.0]])
def test_gaussian_nb_refuses_nonsense_priors(priors):
    with pytest.raises(ValueError, match="priors"):
        core.GaussianNB(priors=priors).fit(*blobs(classes=2))


@pytest.mark.parametrize("score", ["f_classif", "f_regression", "r_regression"])
@pytest.mark.parametrize("seed", range(5))
def test_a_constant_column_never_wins_and_a_perfect_one_always_does(score, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(30) % 2
    constant, against = np.full(30, rng.random()), rng.normal(size=30) - 3 * y
    X = np.column_stack([y * rng.random() + rng.random(), against, constant])
    assert core.SelectKBest(score, k=2).fit(X, y).ranking_.tolist() == [1, 2, 3]


def test_weights_that_cannot_be_used_are_never_dropped():
    X, y = blobs()
    with pytest.raises(core.InputError, match="cannot take weights"):
        core.SelectKBest(lambda X, y: X.var(axis=0), k=1).fit(X, y, np.ones(len(X)))


def test_a_point_without_weight_does_not_move_an_isotonic_fit():
    fit = core.isotonic_regression([9, 1, 3, -50, 2, 4], sample_weight=[0, 1, 1, 0, 1, 1])
    assert fit.tolist() == [1, 1, 2.5, 2.5, 2.5, 4]


def test_isotonic_state_holds_no_interpolator():
    model = core.IsotonicRegression().fit([1, 2, 3], [1, 3, 2])
    state, revived = model.__getstate__(), object.__new__(core.IsotonicRegression)
    revived.__setstate__(state)
    assert "f_" not in state
    assert vars(revived)["f_"](1.5) == 1.75


def test_isotonic_names_the_row_that_is_out_of_bounds():
    model = core.IsotonicRegression(out_of_bounds="raise").fit([1, 2, 3], [1, 3, 2])
    with pytest.raises(ValueError, match=r"7\.0 in row 1"):
        model.predict([2, 7])


def test_scaling_without_a_copy_overwrites_the_array():
    X, _ = blobs()
    expected = core.StandardScaler().fit_transform(X)
    assert core.StandardScaler(copy=False).fit_transform(X) is X
    np.testing.assert_array_equal(X, expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_data_frames_go_in_and_come_out(frame):
    table = frame({"a": [1, 2, 3, 4], "b": [0.5, None, 1.5, 1.0], "c": [True, False, True, True]})
    scaler = core.MinMaxScaler().set_output(transform=frame.__module__.split(".")[0])
    result = core.clone(scaler).fit_transform(table)
    assert isinstance(result, frame)
    assert list(result.columns) == ["a", "b", "c"]
    np.testing.assert_allclose(result.to_numpy()[1], [1 / 3, np.nan, 0])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3]], [0, 1], "row 1 .* 1 values, not 2"),
        ([[1, 2], [3, "4"]], [0, 1], "'4' in row 1"),
        ([[1], [2]], [0, "a"], "'a' in row 1"),
        ([[1], [2]], ["a", None], "missing value .* row 1"),
        ([[1], [2]], pd.Series(["a", None]), "missing value .* row 1"),
        ([[1], [2]], [0.5, 1.0], "continuous"),
        ([[1], [2]], [0, 1, 1], "3 values for 2 rows"),
        (np.ma.masked_equal([[1], [2]], 2), [0, 1], "missing value .* row 1"),
        (pd.DataFrame({"when": pd.to_datetime(["2020", "2021"])}), [0, 1], "column 'when'"),
    ],
)
def test_unusable_input_is_named(X, y, message):
    with pytest.raises(core.InputError, match=message):
        core.GaussianNB().fit(X, y)


def test_the_library_does_not_import_scikit_learn_or_the_service():
    script = (
        "import sys, core; core.SVC().fit([[0], [1]], [0, 1]).score([[0]], [0]);"
        "sys.exit(bool({'sklearn', 'app', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=False).returncode == 0


@pytest.mark.parametrize("kind", ["str", "object", "category"])
def test_a_series_of_text_labels_is_read_as_a_list_of_them(kind):
    X, words = np.arange(12.0).reshape(6, 2), ["pear", "fig", "pear", "apple", "fig", "apple"]
    series = pd.Series(["unused", *words], dtype=kind)[1:]
    ours, plain = core.GaussianNB().fit(X, series), core.GaussianNB().fit(X, words)
    assert ours.classes_.tolist() == ["apple", "fig", "pear"]
    np.testing.assert_array_equal(ours.theta_, plain.theta_)
    with pytest.raises(core.InputError, match="missing value"):
        core.GaussianNB().fit(X, pd.Series([*words[:5], None], dtype=kind))


def test_a_transformer_that_drops_rows_cannot_shift_its_neighbours():
    parts = [("short", FunctionTransformer(lambda X: X[5:]), [0]), ("whole", "passthrough", [1])]
    with pytest.raises(core.ParameterError, match="rows"):
        core.ColumnTransformer(parts).fit_transform(np.ones((30, 2)))


def test_a_table_encoder_refuses_a_number_that_overflows_once_it_is_scaled():
    with pytest.raises(core.InputError, match="overflowed"):
        core.TableEncoder().fit([[0.0], [1e-100], [3e-100]]).transform([[1e300]])
