"""Parameters drawn from their declared ranges, on awkward tables, beside scikit-learn."""

import re
import warnings
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.utils import all_estimators

import core
from core.base.declaration import LOCAL, REQUIRED, parameters
from tests.fuzzing import ROUNDS
from tests.samples import blobs, dense

PEERS = dict(all_estimators())
NUMBERS = [0, 1, 2, 3, 5, 0.0, 0.01, 0.1, 0.3, 0.5, 0.9, 1.0, 2.5, 10.0]
TIGHT = {"tol": 1e-9, "max_iter": 100_000, "random_state": 0}

REFUSED = "binarize=None|fewer than the . folds|y_min=|l1_ratio must|break_ties needs"
"""What scikit-learn lets pass, and docs/scikit-learn.md lists as refused."""


def has_listed_difference(ours, theirs, X):
    """Whether docs/scikit-learn.md gives a reason for these fitted models to differ."""
    name, params, singular = (
        type(ours).__name__,
        ours.get_params(),
        np.shape(X)[-1] >= len(dense(X)) - 5,
    )
    match name:
        case "SVC" | "NuSVC" | "SVR" | "NuSVR" | "OneClassSVM":
            if params["kernel"] == "sigmoid" or (name == "NuSVC" and params["class_weight"]):
                return True
            if hasattr(ours, "classes_"):  # a score of 0 votes by its rounding
                return len(ours.classes_) > 2 and np.abs(theirs.intercept_).min() < 1e-9
            sizes = dense(ours.dual_coef_)[0] / params.get("C", 1)
            free = sizes[(np.abs(sizes) > 1e-6) & (np.abs(sizes) < 1 - 1e-6)]
            return len(set(np.sign(free))) < (2 if name == "NuSVR" else 1)
        case "Nystroem":
            return (
                params["kernel"] in ("sigmoid", "additive_chi2")
                or np.abs(theirs.normalization_).max() > 1e4
            )
        case "KernelRidge" | "Ridge" | "Lasso" | "ElasticNet":
            return params["alpha"] == 0 and (singular or name == "KernelRidge")
        case "EmpiricalCovariance" | "ShrunkCovariance" | "LinearDiscriminantAnalysis":
            return singular and not params.get("shrinkage")
        case "QuadraticDiscriminantAnalysis":
            return params["solver"] == "eigen" and params["reg_param"] > 0
        case "LabelPropagation" | "LabelSpreading":
            copies = len(np.unique(dense(X), axis=0)) < X.shape[0]
            stalled = name == "LabelPropagation" and theirs.n_iter_ < 5
            return (
                (copies and params["kernel"] == "knn")
                or stalled
                or not theirs.label_distributions_.any(axis=1).all()
            )
        case "CountVectorizer" | "TfidfVectorizer":
            every = core.CountVectorizer(
                **{key: params[key] for key in core.CountVectorizer().get_params()}
                | {"max_features": None}
            )
            totals = dense(every.fit_transform(X)).sum(axis=0)
            own, other = (
                sorted(totals[every.vocabulary_[term]] for term in model.vocabulary_)
                for model in (ours, theirs)
            )
            return ours.vocabulary_ != theirs.vocabulary_ and own == other
        case "CalibratedClassifierCV":
            return any(
                getattr(own.calibrators[0], "beta_", 0) > 20 for own in ours.calibrated_classifiers_
            )
    return False


def candidates(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return [] if LOCAL in arguments else candidates(arguments[0])
    if origin in (Union, UnionType):
        return [value for own in arguments for value in candidates(own)]
    if origin is Literal:
        return [value for value in arguments if value != "precomputed"]
    if origin is tuple:
        return [(1, 2), (2, 3)]
    return {bool: [True, False], int: NUMBERS[:5], float: NUMBERS[5:], type(None): [None]}.get(
        annotation, []
    )


def drawn(cls, rng):
    known, params = PEERS[cls.__name__]().get_params() if cls.__name__ in PEERS else {}, {}
    for own in parameters(cls):
        values = [value for value in candidates(own.annotation) if own.constraint.allows(value)]
        if own.name in known and own.name in TIGHT and "Discriminant" not in cls.__name__:
            params[own.name] = TIGHT[own.name]
        elif own.name in known and values and rng.random() < 0.5:
            params[own.name] = values[rng.integers(len(values))]
    return params


def table(model, rng):
    rows, columns = [(40, 1), (25, 40), (150, 4), (60, 9)][rng.integers(4)]
    X, y = blobs(rows + 20, columns, rng.choice([2, 3, 5]), seed=rng.integers(999), spread=1.5)
    X = X * [1, 1, np.geomspace(0.1, 5, columns)][rng.integers(3)]
    y = X[:, 0] + y if "regressor" in model.target_roles else y
    if "semi_supervised" in model.roles:
        y[rng.random(len(y)) < 0.4] = -1
    if isinstance(model, core.CountVectorizer):
        return [" ".join(f"Wé{abs(int(value))}" for value in own) for own in X], y, rows
    if model.accepts.whole or hasattr(model, "categories"):
        X = np.abs(X).round().clip(0, 2)
    X = np.abs(X) if model.accepts.least is not None else X
    if model.accepts.sparse and rng.random() < 0.3:
        X = sp.csr_matrix(X * (rng.random(X.shape) < 0.7))
    return X[:, 0] if model.accepts.vector else X, y, rows


def answers(model, X, y, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X[:rows], y[:rows])
        method = next(
            own
            for own in ("predict_proba", "decision_function", "predict", "transform", "mahalanobis")
            if hasattr(model, own)
        )
        found = dense(getattr(model, method)(X[rows:])).astype(float)
    return None if any("Convergence" in own.category.__name__ for own in caught) else found


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, cls in core.ESTIMATORS.items()
        if name in PEERS
        and all(own.default is not REQUIRED for own in parameters(cls))
        and not re.search("SelfTraining|Forest", name)
    ],
)
def test_the_answers_agree_unless_the_difference_is_listed(name):
    rng, cls, faults, compared = np.random.default_rng(len(name)), core.ESTIMATORS[name], [], 0
    for _ in range(12 * ROUNDS):
        model = cls(**(params := drawn(cls, rng)))
        X, y, rows = table(model, rng)
        try:
            ours = answers(model, X, y, rows)
        except core.CoreError as refusal:
            if re.search(REFUSED, str(refusal)):
                continue
            ours = refusal
        try:
            theirs = answers(peer := PEERS[name](**params), X, y, rows)
        except Exception:
            continue
        if theirs is None or ours is None or not np.isfinite(theirs).all():
            continue
        compared += 1
        slack = (
            2e-3 if "tol" in params or name in ("CalibratedClassifierCV", "GaussianNB") else 1e-6
        )
        if isinstance(ours, Exception):
            faults.append(f"{model!r} on {np.shape(X)}: {ours}")
        elif ours.shape != theirs.shape or not np.allclose(
            ours, theirs, 0, slack * (1 + np.abs(theirs).max(initial=0))
        ):
            faults += [f"{model!r} on {type(X).__name__} {np.shape(X)}"] * (
                not has_listed_difference(model, peer, X[:rows])
            )
    assert compared
    assert not faults, "\n".join(faults[:6]) + f" ({len(faults)}/{compared})"
