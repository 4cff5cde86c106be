"""Tables of every awkward kind, made to suit whatever an estimator declares that it takes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import core
from benchmarks.data import REAL_DATA, Data, classes, codes, curved, spambase, words


def _badly_scaled(scale: float) -> Data:
    X, y = classes(max(int(8000 * scale), 60), 14, 3)
    return X * np.geomspace(1e-2, 1e2, 14) + np.geomspace(1e3, 1, 14), y


def _single(scale: float) -> Data:
    X, y = classes(max(int(12_000 * scale), 90), max(int(70 * scale**0.5), 6), 3)
    return X.astype(np.float32), y


def _one_hot(scale: float) -> Data:
    X, y = classes(max(int(15_000 * scale), 400), 12)
    levels = np.clip((1.3 * X[:, :8] + 3).astype(int), 0, 5)
    return np.hstack((np.eye(6)[levels].reshape(len(X), -1), X[:, 8:])), y


def _by_columns(scale: float) -> Data:
    X, y = classes(max(int(30_000 * scale), 200), 30, 3)
    return np.asfortranarray(X), y


def _real(scale: float) -> Data:
    X, y = cache(spambase)()
    rows = np.random.default_rng(0).permutation(len(y))[: max(int(len(y) * scale), 150)]
    return np.ascontiguousarray(X[rows, : max(int(57 * scale**0.5), 6)]), y[rows].astype(int)


SHAPES: dict[str, Callable[[float], Data]] = {
    "tiny": lambda scale: classes(60, 4),
    "tall": lambda scale: classes(max(int(90_000 * scale), 200), 7),
    "wide": lambda scale: classes(120, max(int(4000 * scale), 8)),
    "sparse": lambda scale: words(max(int(12_000 * scale), 150), max(int(9000 * scale), 12)),
    "float32": _single,
    "many classes": lambda scale: classes(max(int(12_000 * scale), 700), 9, 30),
    "badly scaled": _badly_scaled,
    "one-hot": _one_hot,
    "by columns": _by_columns,
    **({"spambase": _real} if REAL_DATA.exists() else {}),
}
"""Each makes its table at a share of its full size."""


def suited(model: Any, X: Any, y: Any) -> Data | None:
    """The table as an estimator needs it, or None if it takes none of this kind."""
    accepts, sparse = model.accepts, not isinstance(X, np.ndarray)
    if isinstance(model, core.CountVectorizer):
        terms = np.split(X.indices, X.indptr[1:-1]) if sparse else codes(30 * X).astype(int)
        return [" ".join(f"w{term}" for term in own) for own in terms], y
    if sparse and not accepts.sparse:
        return None
    if "regressor" in model.target_roles:
        y = curved(lambda: (X, y))[1]
    if "semi_supervised" in model.roles:
        y = np.where(np.arange(len(y)) % 3, -1, y)
    if accepts.whole or hasattr(model, "categories"):
        X = codes(X / X.std(axis=0).clip(1e-9) % 4).astype(int)
    elif accepts.least is not None:
        X = abs(X)
    elif hasattr(model, "missing_values") and not sparse:
        X = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    return X[:, 0].copy() if accepts.vector else X, y
