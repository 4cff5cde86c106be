"""What a job with `prepare` says about the columns."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import core
from app.registry.evaluations import PreparedColumn
from core.base.inputs import NamedMatrix
from core.base.targets import Weights, factorise
from core.model_selection.folds import Target
from core.tabular.audit import suspicions

_MOST_AUDITED = 5000


def audit(model: Any, X: NamedMatrix, y: Any, weights: Weights) -> None:
    """Warn of each column that looks like a row id, or gives the target away."""
    if not isinstance(table := X.values, core.Table) or table.shape[1] > _MOST_AUDITED:
        return
    is_numbers = isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "fiu"
    truth, classes = y if is_numbers else None, 0
    if "classifier" in model.target_roles:
        target = Target.of(model, y, table.shape[0], weights)
        labels = factorise(target.truth)
        truth = labels.codes if target.labelled is None else target.strata
        classes = int(truth.max()) + 1
    for message in suspicions(table.columns, table.names, truth, classes):
        warnings.warn(message, stacklevel=2)


def preparation_of(model: Any, names: Sequence[str]) -> list[PreparedColumn]:
    """What a fitted model does to each column."""
    while not hasattr(model, "treatments_"):
        if isinstance(model, core.Pipeline):
            model = next(step for _, step in model.steps if not isinstance(step, str))
        elif (
            model := getattr(model, "pipeline_", getattr(model, "best_estimator_", None))
        ) is None:
            return [
                PreparedColumn(name=name, treatment="as the estimator says", outputs=None)
                for name in names
            ]
    counts: Any = (
        np.bincount(model.sources_, minlength=len(names)).tolist()
        if hasattr(model, "sources_")
        else [None] * len(names)
    )
    return [
        PreparedColumn(name=name, treatment=treatment, outputs=count)
        for name, treatment, count in zip(names, model.treatments_, counts, strict=True)
    ]
