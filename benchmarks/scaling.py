"""How each declared estimator's time and memory grow with the rows, beside what its method says."""

import math
import statistics
import tracemalloc
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import core
from benchmarks.data import classes
from benchmarks.declared import made, median_seconds
from benchmarks.load import timed
from benchmarks.report import duration, heading, listed, row
from benchmarks.shapes import suited
from benchmarks.trial import usual_method

_COLUMNS, _SLACK, _NEGLIGIBLE_MB = 10, 3, 1
_LAWS: dict[str, Callable[[int], float]] = {
    "n": lambda n: n,
    "n log n": lambda n: n * math.log(n),
    "n²": lambda n: n**2,
    "n³": lambda n: n**3,
}


class Method(NamedTuple):
    """The rows to start from, and the law of each cost. A prediction's memory is always linear."""

    rows: int = 30_000
    fit: str = "n"
    fit_memory: str = "n"
    prediction: str = "n"


_EXCEPTIONS = {
    Method(fit="n log n", prediction="n log n"): ("IsotonicRegression",),
    Method(fit="n log n"): ("SelectMRMR",),
    Method(2000, "n log n", "n", "n log n"): ("RandomForestClassifier", "RandomForestRegressor"),
    Method(5000, "n log n", "n", "n²"): ("KNeighborsClassifier",),
    Method(2500, "n²", "n²", "n²"): ("NuSVC", "NuSVR", "OneClassSVM", "SVC", "SVR"),
    Method(600, "n³", "n²", "n²"): ("KernelRidge", "LabelPropagation", "LabelSpreading"),
}
_METHODS = {name: method for method, names in _EXCEPTIONS.items() for name in names}


class Growth(NamedTuple):
    name: str
    cost: str
    law: str
    rows: int
    small: float
    large: float

    @property
    def factor(self) -> float:
        return self.large / self.small

    @property
    def predicted(self) -> float:
        return _LAWS[self.law](10 * self.rows) / _LAWS[self.law](self.rows)

    @property
    def is_flagged(self) -> bool:
        is_negligible = "memory" in self.cost and self.large < _NEGLIGIBLE_MB
        return self.factor > _SLACK * self.predicted and not is_negligible


def table(names: Iterable[str] = core.ESTIMATORS) -> Iterator[str]:
    """The exceptions to linear growth, a summary, and whatever grows clearly faster."""
    yield from heading("estimators", "n", "fit time", "fit memory", "prediction time")
    for method, each in _EXCEPTIONS.items():
        yield row(listed(each), f"{method.rows:,}", *method[1:])
    yield row("all others", f"{Method().rows:,}", *Method()[1:])
    with warnings.catch_warnings(action="ignore"):
        found = [growth for name in names for growth in measure(name)]
    groups = defaultdict(list)
    for own in sorted(found, key=lambda own: own.factor):
        groups[own.cost, own.law].append(own)
    yield ""
    yield from heading(
        "cost", "law", "estimators", "predicted growth", "median", "most", "most for"
    )
    for (cost, law), each in sorted(groups.items()):
        most = each[-1]
        factors = (most.predicted, statistics.median(own.factor for own in each), most.factor)
        yield row(cost, law, str(len(each)), *(f"{own:.0f}x" for own in factors), f"`{most.name}`")
    flagged = [own for own in found if own.is_flagged]
    yield f"\nFlagged, of {len(found)} costs: {len(flagged) or 'none'}."
    if flagged:
        yield ""
        yield from heading("estimator", "cost", "at n", "at 10n", "growth", "predicted")
    for own in flagged:
        shown = "{:.3g} MB".format if "memory" in own.cost else duration
        factors = (f"{own.factor:.0f}x", f"{own.predicted:.0f}x")
        yield row(f"`{own.name}`", own.cost, shown(own.small), shown(own.large), *factors)


def measure(name: str) -> list[Growth]:
    """The time and the memory of a fit, and of predicting the rows of that fit."""
    method = _METHODS.get(name, Method())
    laws = {
        "fit time": method.fit,
        "fit memory": method.fit_memory,
        "prediction time": method.prediction,
        "prediction memory": "n",
    }
    _costs(name, method.rows)  # loads the compiled code
    sizes = (_costs(name, rows) for rows in (method.rows, 10 * method.rows))
    return [
        Growth(name, cost, law, method.rows, small, large)
        for (cost, law), small, large in zip(laws.items(), *sizes, strict=True)
    ]


@cache
def _table(rows: int) -> Any:
    return classes(rows, _COLUMNS)


def _costs(name: str, rows: int) -> list[float]:
    model = made(name, core.ESTIMATORS.__getitem__)
    if name == "KernelRidge":  # its default kernel is linear, and needs no matrix
        model.kernel = "rbf"
    X, y = suited(model, *_table(rows))
    return [
        *_cost(partial(model.fit, X, y)),
        *_cost(partial(getattr(model, usual_method(model)), X)),
    ]


def _cost(call: Callable[[], Any]) -> tuple[float, float]:
    """Seconds and peak megabytes, from separate calls, as tracing slows one. Its time still
    bounds that of a long call that had compiled code to load."""
    seconds = median_seconds(call, warm=False)
    tracemalloc.start()
    try:
        return min(seconds, timed(call)), tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
