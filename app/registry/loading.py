"""A version, read from the store and made ready to answer."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

import core
from app.registry.store import Store
from app.registry.versions import Stored
from app.tables.cells import markers_in
from app.tables.features import Schema
from core.base.inputs import Accepts
from core.base.notices import collect_notices

METHODS = {
    "predictions": "predict",
    "probabilities": "predict_proba",
    "log_probabilities": "predict_log_proba",
    "joint_log_probabilities": "predict_joint_log_proba",
    "decision_scores": "decision_function",
    "sample_scores": "score_samples",
}
"""The estimator's method behind each field of a prediction."""
SERVED = (*METHODS.values(), "transform", "inverse_transform")


class Loaded(NamedTuple):
    """A version, ready to answer."""

    name: str
    version: int
    estimator: Any
    methods: dict[str, Callable[[Any], Any]]
    accepts: Accepts
    inputs: Schema
    outputs: Schema | None
    """A transformer's output columns."""
    classes: list[Any] | None
    results: dict[str, tuple[Any, int]]
    """For each method that takes its inputs, the type and the number of one row's values."""
    spec: dict[str, Any]
    size: int
    """The artefact's bytes: a measure both of its memory and of the work for one row."""
    gives_sparse: dict[tuple[str, bool], bool]
    """What has been seen of each method, on dense rows and on sparse ones."""

    @property
    def memory(self) -> int:
        """An estimate. What a model derives from its saved state takes about as much again."""
        names = len(self.inputs.names) + len(self.outputs.names if self.outputs else ())
        return 2 * self.size + 100 * names + 2**14


def load(stored: Stored, store: Store) -> Loaded:
    """Read a version, and load the compiled code that it needs."""
    version, estimator = stored.version, stored.load(store)
    inputs, outputs = version.to_schema(), None
    if estimator.accepts.table:
        plain = set(inputs.types) == {"number"} and not markers_in(inputs.spelling.missing)
        inputs = inputs._replace(mixed=True, all_numbers=plain)
    if hasattr(estimator, "transform"):
        names = tuple(estimator.get_feature_names_out().tolist())
        outputs = Schema(names, ["number"] * len(names))
    answers, methods = warm(estimator), _methods(estimator)
    # A method can refuse the made-up row, as an encoder does an unknown category.
    labels = np.asarray(getattr(estimator, "classes_", [0.0]))
    results = {
        name: (np.dtype(float), labels.size) for name in methods.keys() - {"inverse_transform"}
    }
    results |= {"predict": (labels.dtype, 1)} if "predict" in methods else {}
    results |= {"transform": (np.dtype(float), len(outputs.names))} if outputs else {}
    results |= {
        name: (own.dtype, math.prod(own.shape)) for name, own in answers.items() if name in results
    }
    return Loaded(
        version.model,
        version.version,
        estimator,
        methods,
        estimator.accepts,
        inputs,
        outputs,
        version.classes,
        dict(sorted(results.items())),
        version.estimator,
        version.artefact_bytes,
        {},
    )


def warm(estimator: Any, X: Any = None) -> dict[str, Any]:
    """Call each method once, so that no request waits for compiled code; return their answers."""
    if X is None:
        cell = np.nan if estimator.accepts.table else max(estimator.accepts.least or 0, 0.0)
        X = np.full((1, estimator.n_features_in_), cell)
    answers = {}
    for name, method in _methods(estimator).items():
        with suppress(core.CoreError), collect_notices():
            answers[name] = method(X)
    return answers


def _methods(estimator: Any) -> dict[str, Callable[[Any], Any]]:
    return {name: getattr(estimator, name) for name in SERVED if hasattr(estimator, name)}
