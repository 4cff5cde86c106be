"""Times one case for one implementation, in a process that holds nothing else."""

import cProfile
import importlib
import re
import statistics
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cases import Case, Inner
from benchmarks.report import peak_megabytes

OURS, ORACLE, INTEL = "core", "sklearn", "sklearnex"
INTELS = ("SVC", "NuSVC", "SVR", "NuSVR")
"""The estimators whose goals are set against Intel's too."""

_MODULES = {
    "SV": "svm",
    "NB": "naive_bayes",
    "Scaler": "preprocessing",
    "Isotonic": "isotonic",
    "pipeline": "pipeline",
    "Sampler": "kernel_approximation",
    "Sketch": "kernel_approximation",
    "Nystroem": "kernel_approximation",
    "KernelRidge": "kernel_ridge",
    "Calibrated": "calibration",
    "Discriminant": "discriminant_analysis",
    **dict.fromkeys(("Covariance", "Wolf", "OAS"), "covariance"),
    **dict.fromkeys(("Label", "SelfTraining"), "semi_supervised"),
    "Neighbors": "neighbors",
    **dict.fromkeys(("Logistic", "Ridge", "Lasso", "ElasticNet"), "linear_model"),
    "Forest": "ensemble",
    "Search": "model_selection",
    "": "feature_selection",
}
"""The module of the first names that hold each key."""


class Measure(NamedTuple):
    seconds: dict[str, float]
    peak_mb: float
    answer: Any
    profiles: dict[str, str]
    """Of our calls, where each spends its time."""
    converged: bool = True


def measure(case: Case, library: str) -> Measure:
    """The median time of each call, after one that warms it up."""
    X, y = case.data()
    with warnings.catch_warnings(record=True) as caught:
        if "" in case.goals:
            function = _find(library, case.subject)
            taken, answer = _time(library, call := partial(function, X, y, **case.params))
            peak, profiles = peak_megabytes(), {"": profile(call)} if library == OURS else {}
            return Measure({"": taken}, peak, np.atleast_2d(answer)[0], profiles)
        model, seconds, profiles = _make(library, case), {}, {}
        if not any(method.startswith("fit") for method in case.goals):
            model.fit(X, y)
        usual = usual_method(model)
        for method in case.goals:
            if method.startswith("fit"):
                call = partial(getattr(model, method), X, y)
            elif method == "one row":
                call = partial(getattr(model, usual), X[:1])
            else:
                call = partial(getattr(model, method), X[: case.rows])
            seconds[method] = _time(library, call)[0]
            profiles |= {method: profile(call)} if library == OURS else {}
    # Many training rows lie on these models' edges, where a label is chance.
    compared = "decision_function" if case.subject in ("OneClassSVM", "LinearSVC") else usual
    if hasattr(model, "get_support"):
        answer = model.get_support()
    else:
        answer = getattr(model, compared)(X[: 200 if usual == "transform" else 2000])
    converged = has_converged(caught)
    answer = answer.toarray()[:20] if hasattr(answer, "toarray") else np.asarray(answer)
    if case.subject.startswith("Label"):  # a peer's row that no label reached has no answer
        converged &= bool(model.label_distributions_.any(axis=1).all())
    return Measure(seconds, peak_megabytes(), answer, profiles, converged)


def profile(call: Callable[[], Any]) -> str:
    """The three functions that the calling thread spends most time in, with their shares."""
    ends = time.perf_counter() + 0.05
    with cProfile.Profile() as profiler:
        while time.perf_counter() < ends:
            call()
    spent: Counter[str] = Counter()
    for entry in profiler.getstats():
        spent[_name(entry.code)] += entry.inlinetime  # type: ignore[assignment]
    total = spent.total()
    return ", ".join(f"{name} {seconds / total:.0%}" for name, seconds in spent.most_common(3))


def _name(code: Any) -> str:
    if not isinstance(code, str):
        return f"`{Path(code.co_filename).stem}.{code.co_name}`"
    name = re.sub(r"<(built-in )?method '?|' of .*|>", "", code).rpartition(".")[2]
    return "waiting for a thread" if name == "acquire" else f"`{name}`"


def usual_method(model: Any) -> str:
    return next(name for name in ("predict", "transform", "mahalanobis") if hasattr(model, name))


def has_converged(caught: list[warnings.WarningMessage]) -> bool:
    return not any("Convergence" in warning.category.__name__ for warning in caught)


def _find(library: str, name: str) -> Any:
    if library == OURS:
        return getattr(importlib.import_module(OURS), name)
    package = INTEL if library == INTEL and name in INTELS else ORACLE
    module = next(module for part, module in _MODULES.items() if part in name)
    return getattr(importlib.import_module(f"{package}.{module}"), name)


def _make(library: str, case: Case) -> Any:
    if case.subject == "Pipeline":
        steps = (_find(library, name)() for name in ("StandardScaler", "SVC"))
        return _find(library, "make_pipeline")(*steps)
    inner = [_find(library, "GaussianNB")()] * (case.subject == "SelfTrainingClassifier")
    params = {k: _find(library, v)() if isinstance(v, Inner) else v for k, v in case.params.items()}
    return _find(library, case.subject)(*inner, **params)


def _time(library: str, call: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result, times, spent = call(), [], 0.0
    if library != OURS and (first := time.perf_counter() - started) > (
        1 if library == ORACLE else 5
    ):
        return first, result  # a peer has nothing to warm up that would show in so long a call
    while spent < (1 if len(times) < 5 else 0.2):
        result = None  # so that two results are never held at once
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
        spent += times[-1]
    return statistics.median(times), result
