"""Turns a request into an estimator and checked data: before it is queued, and when it runs."""

import warnings
from typing import Any, NamedTuple

import numpy as np

import core
from app import specs
from app.errors import InvalidData
from app.jobs.evaluation import Plan, plan
from app.jobs.online import continued
from app.jobs.requests import EvaluateRequest, JobRequest, PartialFitRequest, SelectRequest
from app.jobs.selection import require_selector
from app.registry.datasets import StoredDataset
from app.registry.store import Store
from app.registry.versions import Inputs, Version
from app.settings import MEBIBYTE, Settings
from app.tables.features import Schema, Target
from app.tables.limits import require_dense_fits, require_within
from app.tables.selection import (
    Sample,
    as_labels_of,
    inline_sample,
    select_for_model,
    select_for_training,
)
from app.tables.sheets import LABEL
from core.base.fitter import Fitter
from core.base.inputs import NamedMatrix, check_values, read_matrix, require_in_domain
from core.base.table import Column
from core.base.targets import (
    Weights,
    read_labels,
    read_labels_among,
    read_number_columns,
    read_numbers,
    read_vector,
    read_weights,
)
from core.base.wording import listed
from core.model_selection.folds import check_folds, check_groups_are_used
from core.model_selection.scoring import scorers_of
from core.numerics.arrays import Array
from core.roles.semi_supervised import read_partial_labels


class Training(NamedTuple):
    """All that `fit` or `partial_fit` needs."""

    spec: specs.Spec
    estimator: Any
    X: NamedMatrix
    y: Array | Column | None
    weights: Weights
    groups: Array | None
    inputs: Inputs
    classes: Array | None
    """What a classifier's `partial_fit` is told of."""
    evaluation: Plan | None


def set_up(
    request: JobRequest,
    dataset: StoredDataset | None,
    base: Version | None,
    store: Store,
    settings: Settings,
    *,
    check_only: bool = False,
) -> Training:
    """Raise whatever can be seen to be wrong. To `check_only`, it reads few of the features.

    `base` is the version that a `partial_fit` continues.
    """
    spec, classes = _spec(request, base)
    require_within(settings, "max_grid", specs.grid_size(spec), "The number of candidates")
    finish: Any = core.prepare if request.prepare else lambda model: model
    estimator, schema = finish(specs.build(spec)), base.to_schema() if base else None
    if isinstance(request, SelectRequest):
        require_selector(estimator)
    estimator.check_params()
    accepts = estimator.accepts
    if dataset is None:
        sample = inline_sample(request, schema, settings, accepts.table)
        inputs = Inputs(columns=list(sample.features.names), column_types=sample.features.types)
    else:
        sample, inputs = _stored_sample(request, dataset, schema, store, check_only, accepts.table)
        if not (dataset.summary.read_as.indices and estimator.accepts.sparse):
            require_dense_fits(settings, dataset.summary.rows, len(inputs.columns))
    if base:
        inputs = base.to_inputs()
    require_within(settings, "max_columns", len(inputs.columns), "The number of columns")

    names = sample.features.names
    own_schema = schema if schema and schema.names == names else None
    try:
        X = read_matrix(sample.features.for_model(accepts, own_schema, settings), accepts)[0]
        check_values(X, accepts, names)
    except core.InputError as error:
        advice = "" if isinstance(request, PartialFitRequest) else ', or send "prepare": true'
        raise InvalidData(f"{error} Leave that column out{advice}.") from None
    require_in_domain(X, accepts, names, estimator)
    rows = X.shape[0]
    weights = read_weights(sample.weights, rows)
    groups = None if sample.groups is None else read_vector(sample.groups, rows, "groups")
    held = rows if weights is None else int(np.count_nonzero(weights))
    estimator.check_room(held, settings.job_memory_mb * MEBIBYTE)
    y = _target(estimator, sample, inputs.target, weights, settings)
    if classes is not None and isinstance(y, np.ndarray):
        require_within(settings, "max_classes", len(classes), "The number of classes")
        y = as_labels_of(classes.tolist(), y) if dataset else y
        read_labels_among(classes, y, rows, weights)
    if y is not None:
        read = read_partial_labels if isinstance(y, Column) else read_labels
        estimator = finish(specs.build(spec, lambda: read(y, rows, None).classes))
    named = NamedMatrix(X, names)
    _check_inner_folds(fitter := Fitter(estimator, named, y, weights, groups, {}))
    if isinstance(estimator, core.SequentialFeatureSelector):
        estimator.check_width(len(inputs.columns))
    fields = request if isinstance(request, EvaluateRequest) else getattr(request, "evaluate", None)
    evaluation = plan(fields, fitter) if fields else None
    return Training(spec, estimator, named, y, weights, groups, inputs, classes, evaluation)


def _check_inner_folds(fitter: Fitter) -> None:
    """Refuse a `cv` or a `scoring`, at any depth, that the target rules out."""
    estimator, X, y, weights, groups, _ = fitter
    partly = "semi_supervised" in estimator.target_roles
    for nested in (estimator, *estimator.get_params().values()):
        check_groups_are_used(nested, groups is not None)
        scored = getattr(nested, "scored_model", nested)
        if hasattr(nested, "cv") and partly == ("semi_supervised" in scored.target_roles):
            classes = check_folds(nested.cv, scored, X, y, weights, groups).classes
            if hasattr(nested, "scoring"):
                scorers_of(nested.scoring, scored, classes)


def _spec(request: JobRequest, base: Version | None) -> tuple[specs.Spec, Array | None]:
    if isinstance(request, PartialFitRequest):
        return continued(request, base)
    return request.selector if isinstance(request, SelectRequest) else request.estimator, None


def _stored_sample(
    request: JobRequest,
    dataset: StoredDataset,
    schema: Schema | None,
    store: Store,
    check_only: bool,
    mixed: bool,
) -> tuple[Sample, Inputs]:
    columns, read_as = dataset.names, dataset.summary.read_as
    if schema:
        selection = select_for_model(schema, columns, read_as, request)
        if read_as.indices and not check_only:
            _warn_of_new_indices(set(columns) - {*selection.needed(), LABEL})
    else:
        selection = select_for_training(request, columns, read_as)
    described = {column["name"]: column for column in dataset.columns}
    inputs = Inputs(
        columns=list(selection.names),
        column_types=[described.get(name, {"type": "number"})["type"] for name in selection.names],
        target=selection.target,
        file_layout=None if schema else selection.layout(columns, read_as),
        spelling=read_as.spelling(),
    )
    if check_only:
        doubtful = {
            name
            for name, c in described.items()
            if not mixed and (c["missing"] or c["type"] in ("text", "datetime"))
        }
        pairs = list(zip(selection.features, selection.names, strict=True))
        features, names = zip(
            *([pair for pair in pairs if pair[0] in doubtful] or pairs[:1]), strict=True
        )
        selection = selection._replace(features=features, names=names)
    return selection.take(dataset.open(store, selection.needed())), inputs


def _warn_of_new_indices(names: set[str]) -> None:
    if names:
        warnings.warn(
            f"The batch has the columns {listed(sorted(names, key=int))}, which the model's first "
            "batch did not reach, so they are left out. Give that one the highest index too.",
            stacklevel=2,
        )


def _target(
    estimator: core.Estimator,
    sample: Sample,
    name: Target,
    weights: Weights,
    settings: Settings,
) -> Any:
    if not estimator.needs_target:
        return None
    if sample.y is None:
        raise InvalidData("This estimator needs a target: y with X, or target with a dataset.")
    rows, called = sample.features.values.shape[0], f"The target {name!r}" if name else "y"
    if "regressor" in (roles := estimator.target_roles):
        several = estimator.takes_several_targets
        return (read_number_columns if several else read_numbers)(sample.y, rows, called)
    partly = "semi_supervised" in roles and isinstance(sample.y, Column)
    y: Any = sample.y if partly else read_vector(sample.y, rows, called)
    if "classifier" in roles:
        classes = len((read_partial_labels if partly else read_labels)(y, rows, weights).classes)
        if "classifier" in estimator.roles or hasattr(estimator, "estimator"):
            require_within(settings, "max_classes", classes, "The number of classes")
    return y
