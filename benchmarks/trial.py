"""Times one case for one implementation, in a process that holds nothing else."""

import importlib
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cases import Case

OURS, ORACLE, INTEL = "core", "sklearn", "sklearnex"

_MODULES = {
    "SVC": "svm",
    "GaussianNB": "naive_bayes",
    "StandardScaler": "preprocessing",
    "MinMaxScaler": "preprocessing",
    "IsotonicRegression": "isotonic",
    "make_pipeline": "pipeline",
}


class Measure(NamedTuple):
    seconds: float
    peak_mb: float
    answer: Any


def measure(case: Case, library: str) -> Measure:
    """The median time of a call, after one that warms it up."""
    warnings.simplefilter("ignore")
    X, y = case.data()
    queries = X[: case.rows]
    if not case.method:
        function = _find(library, case.subject)
        seconds, answer = _time(library, lambda: function(X, y)[0])
    elif case.method == "fit":
        _make(library, case)  # so that no import is timed
        seconds, model = _time(library, lambda: _make(library, case).fit(X, y))
        method = next(m for m in ("predict", "transform") if hasattr(model, m))
        answer = getattr(model, method)(queries[:2000])
    else:
        call = getattr(_make(library, case).fit(X, y), case.method)
        seconds, answer = _time(library, lambda: call(queries))
    # Unlike ru_maxrss, this starts afresh in a spawned process.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return Measure(seconds, peak, np.asarray(answer)[:30_000])


def _find(library: str, name: str) -> Any:
    if library == OURS:
        return getattr(importlib.import_module(OURS), name)
    package = INTEL if library == INTEL and name == "SVC" else ORACLE
    return getattr(
        importlib.import_module(f"{package}.{_MODULES.get(name, 'feature_selection')}"), name
    )


def _make(library: str, case: Case) -> Any:
    if case.subject == "Pipeline":
        steps = (_find(library, name)() for name in ("StandardScaler", "SVC"))
        return _find(library, "make_pipeline")(*steps)
    return _find(library, case.subject)(**case.params)


def _time(library: str, call: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result, times, spent = call(), [], 0.0
    if library == ORACLE and (first := time.perf_counter() - started) > 2:
        return first, result  # it has nothing to warm up that would show in so long a call
    while spent < (2 if len(times) < 5 else 0.5):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
        spent += times[-1]
    return statistics.median(times), result
