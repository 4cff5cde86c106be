"""Has a child process compile its numeric code, or load it, before any job needs it."""

import os
import warnings
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from llvmlite.binding import get_host_cpu_name

import core
from app.registry.loading import warm
from core.base.declaration import REQUIRED, parameters
from core.numerics.dual import WHOLE_SIZE

MOST_USED = ("SVC", "StandardScaler")
OTHERS = [
    name
    for name, cls in core.ESTIMATORS.items()
    if name not in MOST_USED and all(p.default is not REQUIRED for p in parameters(cls))
]
"""The rest of the estimators that can be fitted as they come."""


def marker(name: str) -> Path:
    """A file beside the compiled code, which is there once an estimator's is, for this CPU."""
    folder = os.environ.get("NUMBA_CACHE_DIR") or Path(core.__file__).with_name("__pycache__")
    return Path(folder) / f"{name}-{_build()}.compiled"


@cache
def _build() -> str:
    return f"{version('fitserve')}-{version('numba')}-{get_host_cpu_name()}"


def warm_up(name: str) -> None:
    """Compile, or load from the cache, the code that an estimator's jobs and predictions run."""
    model = core.ESTIMATORS[name]()
    rows = np.random.default_rng(0).random((WHOLE_SIZE + 1, 1 if model.accepts.vector else 2))
    rows = (rows * 3).round() if model.accepts.whole else rows
    with warnings.catch_warnings(action="ignore"), suppress(core.CoreError):
        warm(model.fit(rows, (rows[:, 0] > 0.5).astype(int)), rows)
