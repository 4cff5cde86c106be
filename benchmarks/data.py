"""The tables that are timed on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"

Data = tuple[Any, Any]


def classes(rows: int, columns: int, count: int = 2, noise: float = 0.01) -> Data:
    """Standardised clusters, two for each class, with some labels flipped."""
    rng = np.random.default_rng(7)
    cluster, informative = rng.integers(0, 2 * count, rows), min(columns // 2, 40)
    X = rng.normal(size=(rows, columns))
    X[:, :informative] += (
        rng.normal(size=(2 * count, informative))[cluster] * (3 / informative) ** 0.5
    )
    y = np.where(rng.random(rows) < noise, rng.integers(0, count, rows), cluster % count)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def unscaled() -> Data:
    """Columns whose units differ by up to a hundred times."""
    X, y = classes(600, 10)
    return X * np.geomspace(0.3, 30, 10), y


def words(rows: int, columns: int, count: int = 2) -> Data:
    """Unit-length rows of about 40 words each, drawn from a long-tailed vocabulary."""
    rng = np.random.default_rng(7)
    drawn = (columns ** rng.random((rows, 50))).astype(np.int32)
    X = sp.csr_matrix(
        (np.ones(drawn.size), drawn.ravel(), np.arange(0, drawn.size + 1, 50)), (rows, columns)
    )
    X.sum_duplicates()
    X = sp.csr_matrix(X.multiply(1 / sp.linalg.norm(X, axis=1)[:, None]))
    if count > 2:
        signals = X @ rng.normal(size=(columns, count))
        return X, (signals - signals.mean(axis=0)).argmax(axis=1)
    signal = X @ rng.normal(size=columns)
    return X, (signal > np.median(signal)).astype(int)


def curved(data: Callable[..., Data], *size: int) -> Data:
    """The same rows, with a noisy number to predict that is not linear in them."""
    X, rng = data(*size)[0], np.random.default_rng(8)
    mix = rng.normal(size=(X.shape[1], 3))
    # Not by BLAS, whose threads would go on spinning while the next call is timed.
    Z = np.einsum("ij,jk->ik", X, mix) if isinstance(X, np.ndarray) else X @ mix
    Z = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    return X, np.sin(2 * Z[:, 0]) + Z[:, 1] * (1 + Z[:, 2]) + 0.3 * rng.normal(size=len(Z))


def changed(change: Callable[[Any], Any], data: Callable[[], Data]) -> Data:
    X, y = data()
    return change(X), y


def partly_labelled(data: Callable[[], Data]) -> Data:
    """One row in twenty keeps its label."""
    X, y = data()
    return X, np.where(np.arange(len(y)) % 20, -1, y)


def codes(X: Any) -> Any:
    return np.abs(3 * X).round()


def single(X: Any) -> Any:
    return X.astype(np.float32)


def trend(rows: int) -> Data:
    rng = np.random.default_rng(7)
    x = rng.normal(size=rows)
    return x, np.tanh(x) + rng.normal(size=rows)


def letters() -> Data:
    cells = np.loadtxt(REAL_DATA / "letter-recognition.data", str, delimiter=",")[:16_000]
    X = cells[:, 1:].astype(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), np.unique(cells[:, 0], return_inverse=True)[1]


def spambase() -> Data:
    cells = np.loadtxt(REAL_DATA / "spambase.data", delimiter=",")
    return (cells[:, :-1] - cells[:, :-1].mean(axis=0)) / cells[:, :-1].std(axis=0), cells[:, -1]


def abalone() -> Data:
    cells = np.loadtxt(REAL_DATA / "abalone.data", delimiter=",", usecols=range(1, 9))
    return (cells[:, :-1] - cells[:, :-1].mean(axis=0)) / cells[:, :-1].std(axis=0), cells[:, -1]
