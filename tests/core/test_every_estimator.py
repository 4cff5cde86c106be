"""The promises that an estimator makes by being exported."""

import io
import itertools
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import core
from core.base.declaration import derived_names, descriptions, fitted_names, parameters
from core.base.estimator import FORMAT
from tests.samples import answers, assert_same_answers, data_for, every_estimator

pytestmark = pytest.mark.filterwarnings("ignore:The direction is unsure")


@pytest.fixture(params=every_estimator(), ids=lambda model: repr(model)[:50])
def model(request):
    return core.clone(request.param)


def only(applies):
    """Run a test on the estimators that it applies to."""
    chosen = list(filter(applies, every_estimator()))
    return pytest.mark.parametrize("model", chosen, indirect=True)


SENSIBLE = [
    ("error_score", np.nan),
    ("pre_dispatch", "nonsense"),
    *itertools.product(["missing_values", "fill_value"], [np.nan, "nonsense"]),
]


def fit_and_ask(model, X, y, weights=None, queries=None):
    return answers(core.clone(model).fit(X, y, weights), X if queries is None else queries)


def test_every_parameter_and_attribute_is_described(model):
    cls = type(model)
    declared = [p.name for p in parameters(cls)] + fitted_names(cls)
    known = descriptions(cls)
    assert [name for name in declared if not (known.get(name) or getattr(cls, name).__doc__)] == []


def test_every_public_attribute_that_fit_sets_is_declared(model):
    model.fit(*data_for(model))
    made = {name for name in vars(model) if name.endswith("_")}
    assert made <= {*fitted_names(type(model)), *derived_names(type(model))}


def test_a_saved_model_answers_exactly_as_before(model):
    X, y = data_for(model)
    file = io.BytesIO()
    joblib.dump(model.fit(X, y), file)
    file.seek(0)
    assert_same_answers(answers(joblib.load(file), X), answers(model, X), tolerance=0)


def test_a_saved_model_names_only_public_classes(model):
    saved = pickle.dumps(model.fit(*data_for(model)), protocol=2)
    named = [arg.split() for op, arg, _ in pickletools.genops(saved) if op.name == "GLOBAL"]
    assert {module for module, _ in named if module.startswith("core")} == {"core"}


def test_a_newer_format_is_refused_by_name(model):
    state = model.__getstate__() | {"_format": FORMAT + 1}
    with pytest.raises(core.FormatError, match=f"format {FORMAT + 1}"):
        object.__new__(type(model)).__setstate__(state)


@only(lambda model: model.needs_fit)
def test_use_before_fit_is_refused(model):
    with pytest.raises(core.NotFittedError):
        answers(model, data_for(model)[0])


def test_zero_weight_equals_deleting_the_row(model):
    X, y = data_for(model)
    weights = (np.random.default_rng(1).random(len(X)) > 0.3) * 1.0
    if "regressor" not in model.target_roles:
        weights[y == 0] = 0
    kept = weights > 0
    wild = np.where(kept[:, None], X, X * 1e7 + 1e9)
    assert_same_answers(
        fit_and_ask(model, wild, y, weights, X), fit_and_ask(model, X[kept], y[kept], None, X)
    )


def test_an_integer_weight_equals_repeating_the_row(model):
    X, y = data_for(model)
    counts = np.random.default_rng(2).integers(0, 4, len(X))

    def ask(rows, weights):
        if hasattr(model, "cv"):  # the copies of a row must share its fold
            model.cv = [
                (np.flatnonzero(rows % 3 != k), np.flatnonzero(rows % 3 == k)) for k in range(3)
            ]
        if not isinstance(model, core.Nystroem):
            return fit_and_ask(model, X[rows], y[rows], weights, X)
        with pytest.warns(UserWarning, match="every row"):  # so that no draw is left to chance
            features = model.set_params(n_components=999).fit(X[rows], None, weights).transform(X)
        return {"kernel": features @ features.T}

    rows = np.arange(len(X))
    assert_same_answers(ask(rows, counts), ask(rows.repeat(counts), None))


def ignores_a_shift(model):
    """The rest are held to exact arithmetic on shifted columns in their own files."""
    if isinstance(model, core.CalibratedClassifierCV):
        return ignores_a_shift(model.estimator or core.LinearSVC())
    if model.accepts.least is not None:
        return False
    if isinstance(model, core.KernelRidge):
        return model.kernel != "linear" or model.fit_intercept
    if type(model).__name__.endswith(("Sampler", "Sketch")) or hasattr(model, "force_alpha"):
        return False
    return getattr(model, "with_mean", True) and not hasattr(model, "dual")


def in_unit(model, unit):
    """The estimator that is to X times the unit what this one is to X, or None if there is none."""
    name, params = type(model).__name__, model.get_params(deep=False)
    if name == "GridSearchCV":
        changes = {"param_grid": {"C": [C / unit**2 for C in model.param_grid["C"]]}}
    elif name == "CalibratedClassifierCV" or "importance_getter" in params or "direction" in params:
        changes = {"estimator": in_unit(model.estimator or core.LinearSVC(), unit)}
    elif name in ("Ridge", "Lasso"):
        changes = {"alpha": model.alpha * unit ** (2 if name == "Ridge" else 1)}
    elif name == "ElasticNet":
        return None  # its l1_ratio would round to 0 or 1; Lasso stands for it
    elif name in (
        "SkewedChi2Sampler",
        "AdditiveChi2Sampler",
        "CategoricalNB",
        "ComplementNB",
        "MultinomialNB",
    ):
        return None  # they take counts or codes
    elif "intercept_scaling" in params:
        power = 1 if params.get("penalty") == "l1" or params.get("l1_ratio") else 2
        changes = {"C": model.C / unit**power, "intercept_scaling": unit}
    elif params.get("kernel") == "linear":
        changes = {"alpha": unit**2} if "alpha" in params else {"C": unit**-2}
    elif params.get("gamma", "scale") != "scale":
        power = 1 if params.get("kernel") == "laplacian" else 2
        changes = {"gamma": (model.gamma or 1 / 5) / unit**power}
    else:
        changes = {}
    return core.clone(model).set_params(**changes)


@only(ignores_a_shift)
def test_a_large_offset_loses_nothing(model):
    # "scale" is defined on the variance of all cells together.
    model.set_params(
        **{k: 0.3 for k, v in model.get_params().items() if k.endswith("gamma") and v == "scale"}
    )
    X, y = data_for(model)
    X = np.round(X * 1024) / 1024  # so that adding the offset is exact
    offset = np.where(np.arange(X.shape[1]) % 2 == 0, 1.7e9, 0)
    for container in (np.asarray, sp.csr_array)[: 1 + model.accepts.sparse]:
        shifted = fit_and_ask(model, container(X + offset), y)
        plain = fit_and_ask(model, X, y)
        if "selector" in model.roles or isinstance(model, core.SimpleImputer):
            shifted["transform"] -= core.clone(model).fit(X, y).transform([offset])
        if getattr(model, "solver", None) == "eigen" or (
            getattr(model, "l1_ratio", 0) and hasattr(model, "C")
        ):
            for each in (shifted, plain):  # these are taken from 0, and so move with the data
                each["decision_function"] -= each["decision_function"][:, :1].copy()
                if "transform" in each:
                    each["transform"] -= each["transform"][0].copy()
        assert_same_answers(shifted, plain, tolerance=1e-5)


@only(lambda model: in_unit(model, 1.0) is not None)
@pytest.mark.parametrize("unit", [2.0**-70, 2.0**70])
def test_the_unit_of_the_data_does_not_matter(model, unit):
    X, y = data_for(model)
    plain = fit_and_ask(model, X, y)
    scaled = fit_and_ask(in_unit(model, unit), X * unit, y)
    if "selector" in model.roles or isinstance(model, core.SimpleImputer):
        scaled["transform"] /= unit
    if isinstance(model, core.QuadraticDiscriminantAnalysis):  # a density has a unit
        scaled["decision_function"] += X.shape[1] * np.log(unit)
    assert_same_answers(scaled, plain)


def test_answers_are_finite_far_from_the_data(model):
    if hasattr(model, "out_of_bounds"):
        model.set_params(out_of_bounds="clip")
    X, y = data_for(model)
    far = fit_and_ask(model, X, y, None, np.vstack([X * 1e6, X * 1e140]))
    if isinstance(model, core.RandomForestClassifier):  # a class may truly get no vote
        del far["predict_log_proba"]
    assert all(np.isfinite(values).all() for values in far.values())
    if "predict_proba" in far:
        np.testing.assert_allclose(far["predict_proba"].sum(axis=1), 1)


def _read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "container",
    [np.ndarray.tolist, np.asfortranarray, _read_only, pd.DataFrame, sp.csc_matrix, sp.coo_array],
)
def test_the_container_does_not_matter(model, container):
    X, y = data_for(model)
    X[np.abs(X) < 0.4] = 0
    if sp.issparse(container(X)) and not model.accepts.sparse:
        with pytest.raises(core.InputError, match="sparse"):
            model.fit(container(X), y)
    else:
        assert_same_answers(fit_and_ask(model, container(X), y), fit_and_ask(model, X, y))


def test_single_precision_stays_single(model):
    X, y = data_for(model)
    single = fit_and_ask(model, X.astype(np.float32), y)
    assert {single[name].dtype.name for name in single.keys() & {"transform", "predict_proba"}} <= {
        "float32"
    }
    double = fit_and_ask(model, X.astype(np.float32).astype(float), y)
    assert_same_answers(single, double, tolerance=1e-5)


@only(lambda model: hasattr(model, "partial_fit"))
def test_batches_equal_one_fit(model):
    X, y = data_for(model)
    extra = {"classes": np.unique(y)} if "classifier" in model.target_roles else {}
    whole = fit_and_ask(model, X, y)
    for rows in np.split(np.arange(len(X)), [1, 2, 3, 40, 41]):
        model.partial_fit(X[rows], y[rows], **extra)
    assert_same_answers(answers(model, X), whole, tolerance=1e-10)


def test_one_row_gets_the_answer_it_gets_in_a_batch(model):
    X, y = data_for(model)
    many = answers(model.fit(X, y), np.tile(X, (300, 1)))
    for row in (0, 7):
        last = {name: values[[row - len(X)]] for name, values in many.items()}
        assert_same_answers(answers(model, X[[row]]), last, tolerance=1e-12)


def test_threads_may_share_a_model(model):
    X, y = data_for(model)
    big = np.tile(X, (200, 1))
    expected = answers(model.fit(X, y), big)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: answers(model, big), range(8)):
            assert_same_answers(result, expected, tolerance=0)


@pytest.mark.parametrize("bad", [np.nan, np.inf, "oops"])
def test_a_bad_cell_is_refused_by_row_and_column(model, bad):
    X, y = data_for(model)
    clean = pd.DataFrame(X).add_prefix("c")
    spoilt = clean.astype(object) if bad == "oops" else clean.copy()
    spoilt.iloc[17, -1] = bad
    if bad is np.nan and model.accepts.missing:
        found = fit_and_ask(model, spoilt, y)
        assert sum(np.isnan(values).sum() for values in found.values()) == (
            "transform" in found and not isinstance(model, core.SimpleImputer | core.TableEncoder)
        )
        return
    place = rf"row 17 .*column '{clean.columns[-1]}'"
    with pytest.raises(core.InputError, match=place):
        model.fit(spoilt, y)
    with pytest.raises(core.InputError, match=place):
        answers(model.fit(clean, y), spoilt)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_nonsense_weight_is_refused(model, bad):
    X, y = data_for(model)
    with pytest.raises(ValueError, match=r"sample_weight.*row 3"):
        model.fit(X, y, np.where(np.arange(len(X)) == 3, bad, 1))


def test_a_nonsense_parameter_is_refused_by_name(model):
    for parameter in parameters(type(model)):
        for bad in (object(), np.nan, "nonsense"):
            if (parameter.name, bad) in SENSIBLE:
                continue
            with pytest.raises(ValueError, match=parameter.name):
                core.clone(model).set_params(**{parameter.name: bad}).fit(*data_for(model))


def test_a_fit_that_fails_leaves_the_estimator_as_it_was(model, monkeypatch):
    X, y = data_for(model)
    expected = answers(model.fit(X, y), X)
    monkeypatch.setattr(core.Estimator, "_record_columns", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.fit(2 * X[:, :3], y)
    assert_same_answers(answers(model, X), expected, tolerance=0)


def test_other_columns_are_refused(model):
    X, y = data_for(model)
    frame = pd.DataFrame(X).add_prefix("c")
    model.fit(frame, y)
    with pytest.raises(core.InputError, match=r"lacks .*'c0'"):
        answers(model, frame.rename(columns={"c0": "other"}))
    with pytest.raises(core.InputError, match="features"):
        answers(model, np.hstack([X, X]))


def test_the_input_is_left_as_it_was(model):
    X, y = data_for(model)
    weights = np.linspace(0, 2, len(X))
    copies = X.copy(), y.copy(), weights.copy()
    answers(model.fit(X, y, weights), X)
    for array, copy in zip((X, y, weights), copies, strict=True):
        np.testing.assert_array_equal(array, copy)
