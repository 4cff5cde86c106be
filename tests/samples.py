"""Data and estimator instances that several test files use."""

from pathlib import Path

import numpy as np
import pytest

import core

ROOT = Path(__file__).parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"

# Parameters for estimators whose defaults cannot be fitted on small data, or whose answers are
# compared more tightly than their default tolerance. Any other estimator is used as it is.
_SETTINGS = {
    "Pipeline": lambda: {"steps": [("scale", core.StandardScaler()), ("nb", core.GaussianNB())]},
    "SelectKBest": lambda: {"k": 1},
    "SVC": lambda: {"tol": 1e-10},
}
_VARIANTS = [
    lambda: core.SVC(kernel="linear", tol=1e-10, class_weight="balanced"),
    lambda: core.StandardScaler(with_mean=False),
    lambda: core.IsotonicRegression(increasing="auto", out_of_bounds="clip"),
    lambda: core.make_pipeline(core.MinMaxScaler(), core.SelectKBest(k=1)),
]


def every_estimator():
    """A fresh instance of each exported estimator, and a few in other set-ups."""
    plain = [cls(**_SETTINGS.get(name, dict)()) for name, cls in core.ESTIMATORS.items()]
    return plain + [make() for make in _VARIANTS]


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
    if "regressor" in model.roles:
        y = X[:, 0] + 0.3 * y
    return (X[:, :1] if model.accepts.vector else X), y


def answers(model, X):
    """What every method of a fitted estimator makes of X."""
    names = ["predict", "decision_function", "predict_proba", "predict_log_proba", "transform"]
    results = {name: getattr(model, name)(X) for name in names if hasattr(model, name)}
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
