"""What the library is timed on, by family."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import (
    Data,
    abalone,
    changed,
    classes,
    codes,
    curved,
    letters,
    partly_labelled,
    single,
    spambase,
    trend,
    unscaled,
    words,
)


class Inner(str):
    """As a parameter, the name of an estimator that each library makes with its defaults."""


@dataclass(frozen=True)
class Case:
    """`subject` is the name of an estimator, or of a function if it has no methods."""

    subject: str
    about: str
    data: Callable[[], Data]
    params: dict[str, Any] = field(default_factory=dict)
    goals: dict[str, float] = field(default_factory=lambda: {"fit": 2, "predict": 2})
    """The speed-up to reach with each method. "one row" is a prediction or a transform of that."""
    rows: int | None = None
    """How many rows a prediction gets; by default all."""
    oracle: bool = True
    """Whether scikit-learn is timed too where there is Intel's, which is the faster here."""

    @property
    def title(self) -> str:
        shown = (f"{k}={v}" for k, v in self.params.items() if k != "random_state")
        return ", ".join((f"`{self.subject}`", self.about, *shown))

    @property
    def is_real(self) -> bool:
        return self.data in (abalone, letters, spambase)


Table = tuple[str, Callable[[], Data]]


def _dense(rows: int, columns: int, count: int = 2, noise: float = 0.01) -> Table:
    about = f"{rows}x{columns}" + f", {count} classes" * (count > 2) + ", noisy" * (noise > 0.01)
    return about, partial(classes, rows, columns, count, noise)


def _sparse(rows: int, columns: int, count: int = 2) -> Table:
    return f"sparse {rows}x{columns}" + f", {count} classes" * (count > 2), partial(
        words, rows, columns, count
    )


def _numbers(table: Table) -> Table:
    return table[0], partial(curved, table[1])


def _sizes(table: Table) -> Table:
    return table[0], partial(changed, np.abs, table[1])


def _single(table: Table) -> Table:
    return f"{table[0]}, float32", partial(changed, single, table[1])


def _few_labels(table: Table) -> Table:
    return table[0], partial(partly_labelled, table[1])


def _case(subject: str, table: Table, goals: dict[str, float] | None = None, **params: Any) -> Case:
    return Case(subject, *table, params, goals or {"fit": 2, "predict": 2})


def _svm(subject: str, table: Table, *more: str, oracle: bool = True, **params: Any) -> Case:
    goals = {"fit": 5 if subject == "OneClassSVM" else 2, "predict": 2}
    goals |= {method: 10 if method == "one row" else 2 for method in more}
    table = _numbers(table) if subject.endswith("SVR") and table[1] is not abalone else table
    return Case(subject, *table, params, goals, 10_000, oracle)


def _map(subject: str, table: Table, goal: float = 2, **params: Any) -> Case:
    seeded = params | ({} if subject == "AdditiveChi2Sampler" else {"random_state": 0})
    small = {"one row": 10.0} if table[0] == "300x10" else {}
    return Case(subject, *table, seeded, {"fit_transform": goal} | small)


_LETTERS, _SPAM = ("letters 16000x16", letters), ("spambase 4601x57", spambase)
_ABALONE, _UNSCALED = ("abalone 4177x7", abalone), ("600x10, unscaled", unscaled)
_SMALL, _SERVED, _TALL = _dense(300, 10), _dense(2000, 20), _dense(200_000, 50, 3)
_ONE_ROW = {"fit": 2.0, "predict": 2.0, "one row": 10.0}

_SVC = [
    _svm("SVC", _SMALL),
    _svm("SVC", _SERVED, "one row"),
    _svm("SVC", _dense(10_000, 50), "decision_function"),
    _svm("SVC", _dense(20_000, 20), oracle=False),
    _svm("SVC", _dense(5000, 500), oracle=False),
    _svm("SVC", _dense(8000, 20, noise=0.1), C=100),
    _svm("SVC", _dense(6000, 30, 10)),
    _svm("SVC", _dense(3000, 20, 100)),
    _svm("SVC", _UNSCALED, kernel="linear"),
    *(_svm("SVC", _dense(5000, 20), kernel=kernel) for kernel in ("linear", "poly")),
    _svm("SVC", _sparse(6000, 30_000), oracle=False),
    _svm("SVC", _LETTERS, C=10),
    _svm("SVC", _SPAM),
    Case("SVC", *_dense(100_000, 20), goals={"fit": 2}, oracle=False),
]

_KERNEL_MACHINES = [
    case
    for subject in ("NuSVC", "SVR", "NuSVR", "OneClassSVM")
    for case in (
        _svm(subject, _SMALL),
        _svm(subject, _SERVED, "one row"),
        _svm(subject, _dense(10_000, 50), oracle=False),
        _svm(
            subject,
            _dense(3000, 20),
            kernel="linear",
            **({"nu": 0.7} if subject == "NuSVC" else {}),
        ),
        _svm(subject, _dense(3000, 20), kernel="poly"),
        _svm(
            subject,
            _dense(3000, 20),
            kernel="sigmoid",
            gamma=0.002,
            **({"nu": 0.8} if subject == "NuSVC" else {}),
        ),
        _svm(subject, _sparse(4000, 30_000), oracle=False),
        _svm(subject, _ABALONE if subject.endswith("SVR") else _SPAM),
    )
] + [_svm("NuSVC", _dense(6000, 30, 10)), _svm("NuSVC", _dense(3000, 20), nu=0.1)]

_LINEAR = [
    _case("LinearSVC", _SMALL, _ONE_ROW),
    *(
        _case("LinearSVC", table)
        for table in (_dense(50_000, 50), _dense(5000, 500), _dense(200, 5000))
    ),
    *(_case("LinearSVC", table) for table in (_sparse(20_000, 30_000), _sparse(100_000, 20_000))),
    *(_case("LinearSVC", table) for table in (_sparse(10_000, 30_000, 5), _LETTERS, _SPAM)),
    *(
        _case("LinearSVC", table, **params)
        for params in ({"loss": "hinge"}, {"penalty": "l1"})
        for table in (_SMALL, _dense(50_000, 50), _sparse(20_000, 30_000))
    ),
    *(
        _case("LinearSVC", table, multi_class="crammer_singer")
        for table in (_dense(1000, 20, 4), _sparse(10_000, 30_000, 5))
    ),
    *(
        _case("LinearSVR", _numbers(table))
        for table in (_SMALL, _dense(50_000, 50), _sparse(20_000, 30_000))
    ),
    _case("LinearSVR", _numbers(_dense(50_000, 50)), loss="squared_epsilon_insensitive"),
    *(
        _case("CalibratedClassifierCV", table, {"fit": 2, "predict_proba": 2})
        for table in (_SMALL, _dense(50_000, 50, 3))
    ),
]

_WIDE = _dense(20_000, 50)
_MAPS = [
    _map("RBFSampler", _SMALL, 4),
    *(
        _map("RBFSampler", table, 4, n_components=1000, gamma=0.02)
        for table in (_WIDE, _single(_WIDE))
    ),
    _map("RBFSampler", _sparse(20_000, 3000), 4, n_components=500),
    _map("SkewedChi2Sampler", _sizes(_SMALL)),
    _map("SkewedChi2Sampler", _sizes(_WIDE), n_components=1000),
    *(
        _map("AdditiveChi2Sampler", table)
        for table in (_sizes(_SMALL), _sizes(_WIDE), _sparse(20_000, 30_000))
    ),
    _map("PolynomialCountSketch", _SMALL),
    _map("PolynomialCountSketch", _WIDE, n_components=500),
    _map("PolynomialCountSketch", _sparse(2000, 1000), degree=3),
    _map("Nystroem", _SMALL),
    _map("Nystroem", _dense(200_000, 20)),
    _map("Nystroem", _WIDE, n_components=500),
    _map("Nystroem", _sparse(20_000, 30_000), gamma=1),
    *(
        _map("Nystroem", _sizes(_WIDE), kernel=k)
        for k in ("linear", "poly", "sigmoid", "laplacian", "cosine", "chi2")
    ),
    _case("KernelRidge", _numbers(_SMALL), _ONE_ROW, kernel="rbf"),
    _case("KernelRidge", _numbers(_dense(5000, 20)), kernel="rbf"),
    _case("KernelRidge", _numbers(_sparse(3000, 30_000)), kernel="rbf", gamma=1),
    *(
        _case("KernelRidge", _sizes(_numbers(_SERVED)), kernel=k, gamma=0.05)
        for k in ("linear", "poly", "sigmoid", "laplacian", "cosine", "chi2", "additive_chi2")
    ),
]

_FEW = _dense(500, 10, 3)
_STATISTICS = [
    _case("GaussianNB", _TALL, {"fit": 10, "predict": 10, "predict_proba": 10}),
    _case("GaussianNB", _FEW, {"fit": 10, "predict": 10, "one row": 10}),
    *(
        _case(s, _TALL, {"fit": 2, "transform": 2, "one row": 10})
        for s in ("StandardScaler", "MinMaxScaler")
    ),
    _case("IsotonicRegression", ("2,000,000", partial(trend, 2_000_000)), {"fit": 5, "predict": 5}),
    _case("IsotonicRegression", ("500", partial(trend, 500)), {"fit": 5, "one row": 10}),
    _case("Pipeline", _SERVED, {"one row": 10}),
]

_LDA, _QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
_CODED = [(about, partial(changed, codes, data)) for about, data in (_TALL, _FEW)]
_BAYES = [
    *(
        case
        for subject in ("MultinomialNB", "ComplementNB", "BernoulliNB")
        for case in (
            _case(subject, _sparse(100_000, 50_000, 10)),
            _case(subject, _CODED[0]),
            _case(subject, _CODED[1], _ONE_ROW),
        )
    ),
    _case("CategoricalNB", _CODED[0]),
    _case("CategoricalNB", _CODED[1], _ONE_ROW),
    _case(_LDA, _TALL, {"fit": 10, "predict": 2, "predict_proba": 2, "transform": 2}),
    _case(_LDA, _FEW, {"fit": 10, "one row": 10}),
    *(
        _case(_LDA, table, {"fit": 10})
        for table in (_LETTERS, _dense(5000, 500, 5), _dense(200, 5000, 3))
    ),
    _case(_LDA, _TALL, {"fit": 10}, solver="lsqr"),
    _case(_LDA, _TALL, {"fit": 10}, solver="eigen", shrinkage="auto"),
    *(
        _case(_QDA, table, {"fit": 4, "predict": 4})
        for table in (_TALL, _LETTERS, _dense(10_000, 300, 3))
    ),
    _case(_QDA, _FEW, {"fit": 4, "predict": 4, "one row": 10}),
    *(
        _case(s, _dense(50_000, 100), {"fit": 1})
        for s in ("EmpiricalCovariance", "LedoitWolf", "OAS")
    ),
]

_GRAPH = {"fit": 3.0, "predict": 2.0}
_SEMI_SUPERVISED = [
    *(
        _case("LabelSpreading", _few_labels(table), _GRAPH)
        for table in (_dense(6000, 10, 3), _dense(6000, 2), _SMALL)
    ),
    _case("LabelPropagation", _few_labels(_dense(6000, 2))),
    _case("LabelPropagation", _few_labels(_SMALL), gamma=0.5),
    _case("LabelPropagation", _few_labels(_dense(6000, 10, 3)), gamma=2),
    *(
        Case(subject, *_few_labels(_dense(100_000, columns, 3)), {"kernel": "knn"}, goals, 10_000)
        for subject, goals in (("LabelSpreading", _GRAPH), ("LabelPropagation", {"fit": 2.0}))
        for columns in (2, 8)
    ),
    _case("LabelSpreading", _few_labels(_sparse(10_000, 30_000)), _GRAPH, kernel="knn"),
    *(
        _case("SelfTrainingClassifier", _few_labels(table))
        for table in (_SMALL, _dense(50_000, 50, 3))
    ),
    *(
        Case("KNeighborsClassifier", *table, goals={"predict": 1}, rows=5000)
        for table in (
            _SMALL,
            _dense(100_000, 3),
            _dense(20_000, 10),
            _WIDE,
            _dense(5000, 500),
            _sparse(10_000, 30_000),
        )
    ),
    *(
        _case("LogisticRegression", table, {"fit": 1, "predict_proba": 1})
        for table in (
            _FEW,
            _dense(200_000, 50),
            _dense(50_000, 50, 10),
            _dense(5000, 500),
            _LETTERS,
            _sparse(20_000, 30_000),
            _sparse(10_000, 30_000, 5),
        )
    ),
    *(
        _case("LogisticRegression", table, {"fit": 1}, l1_ratio=1, solver="liblinear")
        for table in (_WIDE, _sparse(20_000, 30_000))
    ),
]

_BROAD, _TEXT = _dense(200, 50_000), _sparse(100_000, 50_000, 10)
_MILLION = _sparse(50_000, 1_000_000)


def _wrapper(subject: str, inner: str, table: Table, goal: float = 2, **params: Any) -> Case:
    table = _numbers(table) if inner in ("Ridge", "Lasso") else table
    return Case(subject, *table, {"estimator": Inner(inner), **params}, {"fit": goal})


_SELECTION = [
    *(
        case
        for table in (_TALL, _FEW, _BROAD, _TEXT, _MILLION)
        for case in (
            _case("f_classif", table, {"": 10}),
            _case("VarianceThreshold", table, {"fit": 10}),
        )
    ),
    *(_case("f_regression", table, {"": 10}) for table in (_TALL, _FEW, _TEXT)),
    *(_case("chi2", table, {"": 2}) for table in (*_CODED, _TEXT, _MILLION)),
    _case("SelectKBest", _TALL, {"fit": 10, "transform": 2, "one row": 10}),
    _case("SelectFdr", _TALL, {"fit": 10}),
    *(
        _case("mutual_info_classif", table, {"": 15}, random_state=0)
        for table in (_dense(20_000, 20), _SMALL, _dense(200, 1000), _LETTERS, _sparse(5000, 1000))
    ),
    *(
        _case("mutual_info_regression", table, {"": 4}, random_state=0)
        for table in (_numbers(_dense(20_000, 20)), _numbers(_SMALL), _ABALONE)
    ),
    _wrapper("SequentialFeatureSelector", _LDA, _dense(2000, 30), 30),
    _wrapper("SequentialFeatureSelector", _LDA, _SMALL, 30),
    _wrapper("SequentialFeatureSelector", _LDA, _LETTERS, 30, n_features_to_select=4),
    _wrapper("SequentialFeatureSelector", _LDA, _dense(1000, 15), 30, scoring="roc_auc"),
    *(
        _wrapper("SequentialFeatureSelector", inner, _dense(1000, 16), 30, direction="backward")
        for inner in (_LDA, _QDA, "GaussianNB", "Ridge")
    ),
    _wrapper("SequentialFeatureSelector", "KNeighborsClassifier", _SERVED, n_features_to_select=3),
    _wrapper("SequentialFeatureSelector", "SVC", _SMALL),
    *(
        _wrapper("RFECV", inner, table, 10)
        for inner in (_LDA, "Ridge")
        for table in (_dense(5000, 50), _SMALL)
    ),
    _wrapper("RFECV", _LDA, _LETTERS, 10),
    *(
        _wrapper("RFECV", inner, table)
        for inner in ("LinearSVC", "LogisticRegression")
        for table in (_dense(5000, 30), _SMALL)
    ),
    _wrapper("RFE", "LinearSVC", _BROAD, step=0.1),
    _wrapper("RFE", "LinearSVC", _sparse(20_000, 1_000_000), step=0.2, n_features_to_select=1000),
    _wrapper("SelectFromModel", "LinearSVC", _WIDE),
    _wrapper("SelectFromModel", "RandomForestClassifier", _SERVED, max_features=5),
    *(
        _wrapper("GridSearchCV", "SVC", table, param_grid={"C": [0.1, 1, 10]})
        for table in (_SERVED, _SMALL)
    ),
]

_LEVEL = {"fit": 1.0, "predict": 1.0}
_BASE_MODELS = [
    *(
        _case(subject, _numbers(table), _LEVEL, **params)
        for subject, params in (
            ("Ridge", {}),
            ("Lasso", {"alpha": 0.02}),
            ("ElasticNet", {"alpha": 0.02}),
        )
        for table in (_SMALL, _TALL, _dense(5000, 500), _dense(200, 20_000))
    ),
    _case("Ridge", _numbers(_sparse(20_000, 30_000)), _LEVEL),
    _case("Lasso", _numbers(_sparse(20_000, 30_000)), _LEVEL, alpha=0.0002),
    *(
        _case("RandomForestClassifier", table, _LEVEL)
        for table in (_SMALL, _dense(5000, 50), _LETTERS, _sparse(3000, 30_000))
    ),
    _case("RandomForestRegressor", _ABALONE, _LEVEL),
]

FAMILIES = {
    "svc": _SVC,
    "machines": _KERNEL_MACHINES,
    "linear": _LINEAR,
    "maps": _MAPS,
    "statistics": _STATISTICS,
    "bayes": _BAYES,
    "graphs": _SEMI_SUPERVISED,
    "selection": _SELECTION,
    "base": _BASE_MODELS,
}
