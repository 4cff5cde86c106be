"""Turns a request into an estimator and checked data: before it is queued, and when it runs."""

from typing import NamedTuple

import numpy as np

import core
from app import specs
from app.errors import InvalidData, InvalidRequest
from app.jobs.requests import FitRequest, JobRequest
from app.registry.datasets import StoredDataset
from app.registry.store import Store
from app.registry.versions import Inputs
from app.settings import MEBIBYTE, Settings
from app.tables.features import Target
from app.tables.limits import require_dense_fits, require_within
from app.tables.selection import Sample, inline_sample, select_for_training
from core.base.inputs import NamedMatrix, check_values, read_matrix, require_at_least
from core.base.memory import require_square_fits
from core.base.targets import (
    Weights,
    read_labels,
    read_number_columns,
    read_numbers,
    read_vector,
    read_weights,
)
from core.model_selection.folds import check_groups_are_used
from core.numerics.arrays import Array


class Training(NamedTuple):
    """All that `fit` needs."""

    spec: specs.Spec
    estimator: core.Estimator
    X: NamedMatrix
    y: Array | None
    weights: Weights
    groups: Array | None
    inputs: Inputs


def set_up(
    request: JobRequest,
    dataset: StoredDataset | None,
    store: Store,
    settings: Settings,
    *,
    check_only: bool = False,
) -> Training:
    """Raise whatever can be seen to be wrong. To `check_only`, it reads few of the features."""
    spec = request.estimator if isinstance(request, FitRequest) else request.selector
    estimator = specs.build(spec)
    if not isinstance(request, FitRequest) and "selector" not in estimator.roles:
        raise InvalidRequest(f"{spec.type} is not a selector; see the roles in /v1/estimators.")
    if dataset is None:
        sample = inline_sample(request, None, settings)
        inputs = Inputs(columns=list(sample.features.names), column_types=sample.features.types)
    else:
        sample, inputs = _stored_sample(request, dataset, store, check_only)
        if not (dataset.summary.read_as.indices and estimator.accepts.sparse):
            require_dense_fits(settings, dataset.summary.rows, len(inputs.columns))
    require_within(settings, "max_columns", len(inputs.columns), "The number of columns")

    names, accepts = sample.features.names, estimator.accepts
    try:
        X = read_matrix(sample.features.to_matrix(accepts, None, settings), accepts)[0]
        check_values(X, accepts, names)
        if accepts.least is not None:
            require_at_least(X, accepts.least, names, estimator)
    except core.InputError as error:
        raise InvalidData(f"{error} Leave that column out, or prepare it first.") from None
    rows = X.shape[0]
    weights = read_weights(sample.weights, rows)
    groups = None if sample.groups is None else read_vector(sample.groups, rows, "groups")
    for nested in estimator.get_params().values():
        check_groups_are_used(nested, groups is not None)
    held = rows if weights is None else int(np.count_nonzero(weights))
    require_square_fits(estimator.square_side(held), room=settings.job_memory_mb * MEBIBYTE)
    y = _target(estimator, sample, inputs.target, weights, settings)
    if y is not None:
        estimator = specs.build(spec, lambda: read_labels(y, rows).classes)
    return Training(spec, estimator, NamedMatrix(X, names), y, weights, groups, inputs)


def _stored_sample(
    request: JobRequest, dataset: StoredDataset, store: Store, check_only: bool
) -> tuple[Sample, Inputs]:
    columns, read_as = dataset.names, dataset.summary.read_as
    selection = select_for_training(request, columns, read_as)
    described = {column["name"]: column for column in dataset.columns}
    inputs = Inputs(
        columns=list(selection.names),
        column_types=[described.get(name, {"type": "number"})["type"] for name in selection.names],
        target=selection.target,
        file_layout=selection.layout(columns, read_as),
    )
    if check_only:
        doubtful = {name for name, c in described.items() if c["missing"] or c["type"] == "text"}
        names = tuple(name for name in selection.names if name in doubtful) or selection.names[:1]
        selection = selection._replace(features=names, names=names)
    return selection.take(dataset.open(store, selection.needed())), inputs


def _target(
    estimator: core.Estimator,
    sample: Sample,
    name: Target,
    weights: Weights,
    settings: Settings,
) -> Array | None:
    if not estimator.needs_target:
        return None
    if sample.y is None:
        raise InvalidData("This estimator needs a target: y with X, or target with a dataset.")
    rows, called = sample.features.values.shape[0], f"The target {name!r}" if name else "y"
    if "regressor" in estimator.roles:
        several = estimator.takes_several_targets
        return (read_number_columns if several else read_numbers)(sample.y, rows, called)
    y = read_vector(sample.y, rows, called)
    if "classifier" in estimator.roles:
        classes = len(read_labels(y, rows, weights).classes)
        require_within(settings, "max_classes", classes, "The number of classes")
    return y
