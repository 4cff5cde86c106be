"""What the library is timed on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"

Data = tuple[Any, Any]


@dataclass(frozen=True)
class Case:
    """`subject` is the name of an estimator or of a function; `goal` is the speed-up to reach."""

    subject: str
    method: str
    about: str
    data: Callable[[], Data]
    goal: float
    params: dict[str, Any] = field(default_factory=dict)
    rows: int | None = None
    """How many rows a prediction gets; by default all."""
    real: bool = False

    @property
    def title(self) -> str:
        call = f"`{self.subject}`" + f" {self.method}" * bool(self.method)
        return f"{call}, {self.about}"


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


def words(rows: int, columns: int) -> Data:
    """Unit-length rows of about 40 words each, drawn from a long-tailed vocabulary."""
    rng = np.random.default_rng(7)
    drawn = (columns ** rng.random((rows, 50))).astype(np.int32)
    X = sp.csr_matrix(
        (np.ones(drawn.size), drawn.ravel(), np.arange(0, drawn.size + 1, 50)), (rows, columns)
    )
    X.sum_duplicates()
    X = sp.csr_matrix(X.multiply(1 / sp.linalg.norm(X, axis=1)[:, None]))
    signal = X @ rng.normal(size=columns)
    return X, (signal > np.median(signal)).astype(int)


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


def _svc(about: str, data: Callable[[], Data], real: bool = False, **params: Any) -> list[Case]:
    return [Case("SVC", m, about, data, 2, params, 10_000, real) for m in ("fit", "predict")]


_TALL, _SMALL = partial(classes, 200_000, 50, 3), partial(classes, 500, 10, 3)
_SERVED = partial(classes, 2000, 20)

CASES = [
    *_svc("300x10", partial(classes, 300, 10)),
    *_svc("2000x20", _SERVED),
    *_svc("10000x50", partial(classes, 10_000, 50)),
    Case("SVC", "decision_function", "10000x50", partial(classes, 10_000, 50), 2),
    *_svc("20000x20", partial(classes, 20_000, 20)),
    *_svc("5000x500", partial(classes, 5000, 500)),
    *_svc("8000x20, C=100", partial(classes, 8000, 20, noise=0.1), C=100),
    *_svc("6000x30, 10 classes", partial(classes, 6000, 30, 10)),
    *_svc("3000x20, 100 classes", partial(classes, 3000, 20, 100)),
    Case("SVC", "fit", "600x10, linear, unscaled", unscaled, 2, {"kernel": "linear"}),
    *_svc("5000x20, linear", partial(classes, 5000, 20), kernel="linear"),
    *_svc("5000x20, poly", partial(classes, 5000, 20), kernel="poly"),
    *_svc("sparse 6000x30000", partial(words, 6000, 30_000)),
    *_svc("letters 16000x16", letters, real=True, C=10),
    *_svc("spambase 4601x57", spambase, real=True),
    *(Case("GaussianNB", m, "200000x50", _TALL, 10) for m in ("fit", "predict", "predict_proba")),
    *(Case("GaussianNB", m, "500x10", _SMALL, 10) for m in ("fit", "predict")),
    Case("f_classif", "", "200000x50", _TALL, 10),
    Case("f_classif", "", "500x10", _SMALL, 10),
    Case("f_classif", "", "sparse 50000x30000", partial(words, 50_000, 30_000), 10),
    Case("f_regression", "", "200000x50", _TALL, 2),
    Case("SelectKBest", "transform", "200000x50", _TALL, 2),
    *(
        Case(s, m, "200000x50", _TALL, 2)
        for s in ("StandardScaler", "MinMaxScaler")
        for m in ("fit", "transform")
    ),
    Case("IsotonicRegression", "fit", "2,000,000", partial(trend, 2_000_000), 5),
    Case("IsotonicRegression", "fit", "500", partial(trend, 500), 5),
    Case("IsotonicRegression", "predict", "2,000,000", partial(trend, 2_000_000), 5),
    *(
        Case(s, "predict", "one row", _SERVED, 10, rows=1)
        for s in ("SVC", "GaussianNB", "Pipeline")
    ),
    *(
        Case(s, "transform", "one row", _SERVED, 10, rows=1)
        for s in ("StandardScaler", "MinMaxScaler", "SelectKBest")
    ),
    Case("IsotonicRegression", "predict", "one row", partial(trend, 2000), 10, rows=1),
]

LARGE_FIT = Case("SVC", "fit", "100000x20", partial(classes, 100_000, 20), 2)
