"""Data and estimator instances that several test files use."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import core

ROOT = Path(__file__).parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"

# Parameters for estimators whose defaults cannot be fitted on small data, or whose answers are
# compared more tightly than their default tolerance. Any other estimator is used as it is.
_SETTINGS = {
    "Pipeline": lambda: {"steps": [("scale", core.StandardScaler()), ("nb", core.GaussianNB())]},
    "CalibratedClassifierCV": lambda: {"cv": 3},
    "SelfTrainingClassifier": lambda: {"estimator": core.GaussianNB()},
    "LogisticRegression": lambda: {"tol": 1e-10},
    "LabelPropagation": lambda: {"gamma": 0.5},
    "LabelSpreading": lambda: {"gamma": 0.5},
    "SelectKBest": lambda: {"k": 1},
    "ColumnTransformer": lambda: {
        "transformers": [("some", core.StandardScaler(), [0, -1])],
        "remainder": core.MinMaxScaler(),
    },
    "SelectMRMR": lambda: {"k": 2},
    "SelectPercentile": lambda: {"percentile": 50},
    "GenericUnivariateSelect": lambda: {"mode": "k_best", "param": 2},
    "RFE": lambda: {"estimator": core.LogisticRegression(tol=1e-10)},
    "RFECV": lambda: {"estimator": core.LogisticRegression(tol=1e-10), "cv": 3},
    "SelectFromModel": lambda: {"estimator": core.LinearDiscriminantAnalysis()},
    "SequentialFeatureSelector": lambda: {"estimator": core.GaussianNB(), "cv": 2},
    "GridSearchCV": lambda: {
        "estimator": core.LogisticRegression(tol=1e-10),
        "param_grid": {"C": [0.1, 1.0]},
        "cv": 2,
        "error_score": "raise",
    },
    **dict.fromkeys(["Lasso", "ElasticNet"], lambda: {"alpha": 0.02}),
    **dict.fromkeys(
        ["RandomForestClassifier", "RandomForestRegressor"],
        lambda: {"n_estimators": 30, "random_state": 0},
    ),
    "NuSVC": lambda: {"tol": 1e-10, "nu": 0.3},
    **dict.fromkeys(
        ["SVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"],
        lambda: {"tol": 1e-10},
    ),
    **dict.fromkeys(
        ["RBFSampler", "SkewedChi2Sampler", "PolynomialCountSketch", "Nystroem"],
        lambda: {"random_state": 0, "n_components": 20},
    ),
}
_VARIANTS = [
    lambda: core.SVC(kernel="linear", tol=1e-10, class_weight="balanced"),
    lambda: core.SVR(kernel="linear", tol=1e-10),
    lambda: core.LinearSVC(loss="hinge", tol=1e-10, class_weight="balanced"),
    lambda: core.LinearSVC(penalty="l1", tol=1e-10),
    lambda: core.LinearSVC(multi_class="crammer_singer", tol=1e-10),
    lambda: core.KernelRidge(kernel="rbf", gamma=0.3, fit_intercept=True),
    lambda: core.KernelRidge(kernel="laplacian", gamma=0.3),
    lambda: core.KernelRidge(fit_intercept=True),
    lambda: core.RBFSampler(gamma="scale", random_state=0),
    lambda: core.CalibratedClassifierCV(
        core.SVC(tol=1e-10), method="isotonic", ensemble=False, cv=3
    ),
    lambda: core.CalibratedClassifierCV(core.GaussianNB(), method="temperature", cv=3),
    lambda: core.LinearDiscriminantAnalysis("eigen", "auto"),
    lambda: core.QuadraticDiscriminantAnalysis(
        solver="eigen", covariance_estimator=core.LedoitWolf()
    ),
    lambda: core.LogisticRegression(l1_ratio=1, tol=1e-10),
    lambda: core.KNeighborsClassifier(weights="distance", p=1),
    lambda: core.LabelPropagation("knn"),
    lambda: core.IsotonicRegression(centered=True, out_of_bounds="clip"),
    lambda: core.Ridge(alpha=0),
    lambda: core.RFECV(core.Ridge(), cv=3),
    lambda: core.RFE(core.SVC(tol=1e-10), importance_getter="permutation"),
    lambda: core.SelectFromModel(core.Lasso(alpha=0.02)),
    lambda: core.SequentialFeatureSelector(core.Ridge(), direction="backward", cv=2),
    lambda: core.SelectKBest("chi2", k=2),
    lambda: core.StandardScaler(with_mean=False),
    lambda: core.IsotonicRegression(increasing="auto", out_of_bounds="clip"),
    lambda: core.make_pipeline(core.MinMaxScaler(), core.SelectKBest(k=1)),
]


OF_TEXT = ("CountVectorizer", "TfidfVectorizer", "OneHotEncoder", "OrdinalEncoder")
"""These are for words and categories, and have tests of their own."""


def every_estimator():
    """A fresh instance of each exported estimator of numbers, and a few in other set-ups."""
    numeric = (item for item in core.ESTIMATORS.items() if item[0] not in OF_TEXT)
    plain = [cls(**_SETTINGS.get(name, dict)()) for name, cls in numeric]
    return plain + [make() for make in _VARIANTS]


def mixed_table(rows=120):
    """Numbers with a gap, categories, dates, free text and flags, as records, and their labels."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 3
    words = ["red", "green", "blue", "large", "small", "round", "flat", "soft"]
    records = [
        {
            "size": None if row == 3 else float(rng.normal(label)),
            "port": "xyz"[(label + rng.integers(2)) % 3],
            "day": str(np.datetime64("2020-01-01") + row),
            "note": " ".join(rng.choice(words[label:], 6)),
            "paid": bool(rng.integers(2)),
        }
        for row, label in enumerate(y)
    ]
    return records, y


def table_estimators():
    """An estimator of each kind that reads `mixed_table`."""
    parts = [
        ("hot", core.OneHotEncoder(drop="first", min_frequency=2), ["port", "paid"]),
        ("codes", core.OrdinalEncoder(), ["port"]),
        ("counts", core.CountVectorizer(), "note"),
        ("weights", core.TfidfVectorizer(), "note"),
        ("gaps", core.SimpleImputer(add_indicator=True), ["size"]),
    ]
    return [
        core.TableEncoder(),
        core.MixedNB(),
        core.make_pipeline(core.ColumnTransformer(parts), core.LogisticRegression()),
        core.prepare(core.CategoricalNB()),
        core.prepare(core.GridSearchCV(core.SVC(), {"C": [1, 2]}, cv=core.KFold(2))),
    ]


def real_file(name):
    """The path of a real data file; the test is skipped where they are absent."""
    if not (REAL_DATA / name).exists():
        pytest.skip(f"the real data file {name} is not in {REAL_DATA}")
    return REAL_DATA / name


def blobs(rows=120, columns=5, classes=3, seed=0, spread=1.0):
    """Overlapping Gaussian classes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    centres = rng.normal(size=(classes, columns))
    return centres[y] + spread * rng.normal(size=(rows, columns)), y


def data_for(model, seed=0):
    """Rows and a target that an estimator can be fitted on."""
    X, y = blobs(seed=seed)
    if "regressor" in model.target_roles:
        y = X[:, 0] + 0.3 * y
    if model.accepts.least is not None:
        X = np.abs(np.round(X) if model.accepts.whole else X)
    if "semi_supervised" in model.roles:
        y[1::3] = -1
    return (X[:, :1] if model.accepts.vector else X), y


def answers(model, X):
    """What every method of a fitted estimator makes of X."""
    names = [
        "predict",
        "decision_function",
        "predict_proba",
        "predict_log_proba",
        "transform",
        "mahalanobis",
    ]
    results = {
        name: getattr(model, name)(X)
        for name in names
        if hasattr(model, name) and (name, getattr(model, "solver", "")) != ("transform", "lsqr")
    }
    assert results
    return {name: dense(result) for name, result in results.items()}


def dense(X):
    return X.toarray() if hasattr(X, "toarray") else np.asarray(X)


def assert_same_answers(actual, expected, tolerance=1e-7):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(
            actual[name], expected[name], rtol=tolerance, atol=tolerance, err_msg=name
        )


def mixed_density(rows, seed=0):
    """Some columns that most rows hold, many that few do, and one that none does."""
    X, y = blobs(rows, 60, 2, seed)
    share = np.r_[np.full(4, 0.9), np.full(55, 0.04), 0]
    return X * (np.random.default_rng(seed).random(X.shape) < share), y


def kernel_matrix(name, A, B, gamma=0.2, coef0=0.5, degree=3):
    """Each kernel straight from its definition."""
    A, B = dense(A).astype(float), dense(B).astype(float)
    if "chi2" in name:
        sums = A[:, None] + B
        distances = ((A[:, None] - B) ** 2 / np.where(sums, sums, 1)).sum(axis=2)
        return np.exp(-gamma * distances) if name == "chi2" else -distances
    return {
        "linear": lambda: A @ B.T,
        "poly": lambda: (gamma * A @ B.T + coef0) ** degree,
        "rbf": lambda: np.exp(-gamma * cdist(A, B, "sqeuclidean")),
        "sigmoid": lambda: np.tanh(gamma * A @ B.T + coef0),
        "laplacian": lambda: np.exp(-gamma * cdist(A, B, "cityblock")),
        "cosine": lambda: np.nan_to_num(1 - cdist(A, B, "cosine")),
    }[name]()
