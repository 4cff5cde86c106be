"""Makes any declared estimator, or scikit-learn's like of it, and times a call."""

import inspect
import statistics
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import core

BRIEF = 0.012
"""The least seconds that a call is timed for."""
_STAND_INS = {"MixedNB": "GaussianNB", "TableEncoder": "StandardScaler"}
"""What does the same on numbers, for an estimator that scikit-learn lacks."""


def made(name: str, find: Callable[[str], Any]) -> Any:
    """With its defaults, and the plainest value for each parameter that has none."""
    inner = (
        "GaussianNB"
        if name in ("SelfTrainingClassifier", "SequentialFeatureSelector")
        else "LogisticRegression"
    )
    usual = {
        "estimator": find(inner)(),
        "steps": [("scale", find("StandardScaler")()), ("model", find("LinearSVC")())],
        "transformers": [
            ("first", find("StandardScaler")(), [0, 1]),
            ("rest", find("MinMaxScaler")(), slice(2, None)),
        ],
        "param_grid": {"C": [0.1, 1]},
    }
    signature = inspect.signature(core.ESTIMATORS[name]).parameters.values()
    needed = [
        own.name
        for own in signature
        if own.default is own.empty or (own.name == "estimator" and "Self" in name)
    ]
    return find(name)(**{own: usual[own] for own in needed})


@cache
def peer_classes() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    found = dict(all_estimators())
    return found | {name: found[other] for name, other in _STAND_INS.items()}


def median_seconds(call: Callable[[], Any], warm: bool, least: float = BRIEF) -> float:
    times: list[float] = []
    while sum(times[warm:]) < least or len(times) < 1 + warm + 2 * (sum(times[warm:]) < 0.05):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times[warm:])
