"""What predict, transform and inverse_transform take, compute and answer."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from app.api.services import Services
from app.errors import InvalidRequest
from app.registry.loading import METHODS, Loaded
from app.settings import Settings
from app.specs import calibration_advice, label_text
from app.tables.features import Features, Schema
from app.tables.fields import CSR, Cell, DataFields, Label
from app.tables.limits import require_reply_fits
from app.tables.replies import JSON, jsonable, to_json, to_table
from app.tables.selection import Sample, inline_sample, select_for_model
from app.tables.spelling import conformed
from core import Table
from core.base.inputs import check_values
from core.base.notices import collect_notices
from core.base.rows import take_rows
from core.numerics.arrays import Array, to_dense

Extra: Any = Literal[tuple(field for field in METHODS if field != "predictions")]
_Scores = list[list[float | None]] | None


class TransformRequest(DataFields):
    """The rows to transform."""


class PredictRequest(DataFields):
    """The rows to predict."""

    include: Annotated[list[Extra], Field(fail_fast=True)] | None = None
    """What to give besides the predictions."""


class PredictReply(BaseModel):
    """A prediction for each row, and a field for each thing included."""

    model: str
    version: int
    predictions: list[Cell] | list[list[float | None]] = Field(
        description="With several targets, a row of them."
    )
    classes: list[Label] | None = Field(None, description="The order of the columns of scores.")
    probabilities: _Scores = None
    log_probabilities: _Scores = None
    joint_log_probabilities: _Scores = None
    decision_scores: list[float | None] | _Scores = None
    sample_scores: list[float | None] | None = None
    warnings: list[str] | None = None


class TransformReply(BaseModel):
    """The transformed rows. Sparse input stays sparse where the model allows."""

    model: str
    version: int
    columns: list[str]
    X: list[list[float | None]] | CSR
    warnings: list[str] | None = None


class Question(NamedTuple):
    """A request, decoded."""

    features: Features
    include: Sequence[str] = ()
    warnings: Sequence[str] = ()


def require_method(loaded: Loaded, method: str, action: str) -> Any:
    """A method of the model, which must have it."""
    if method not in loaded.methods:
        wants_chances = method.endswith("_proba") and "predict_proba" not in loaded.methods
        advice = f" {calibration_advice(loaded.spec)}" if wants_chances and loaded.classes else ""
        raise InvalidRequest(
            f"{loaded.name}@{loaded.version} cannot {action}: "
            f"it has no {method}, only {', '.join(loaded.methods) or 'attributes'}.{advice}"
        )
    return loaded.methods[method]


def input_schema(loaded: Loaded, action: str) -> Schema:
    """The columns that an action takes."""
    require_method(loaded, action, action)
    return loaded.outputs if action == "inverse_transform" and loaded.outputs else loaded.inputs


def read_sample(
    fields: DataFields, schema: Schema, services: Services, with_target: bool = False
) -> Sample:
    """A request's data, matched to a model's columns."""
    if fields.dataset is None:
        return inline_sample(fields, schema, services.settings)
    dataset = services.datasets.get(fields.dataset)
    selection = select_for_model(schema, dataset.names, dataset.summary.read_as, fields)
    selection = selection if with_target else selection._replace(target=None)
    sample = selection.take(dataset.open(services.store, selection.needed()))
    table, names = sample.features
    if (
        isinstance(table, Table) and not schema.mixed and not table.is_numeric
    ):  # as codes such as 007 are
        return sample._replace(
            features=Features(conformed(table, schema.types, schema.spelling), names)
        )
    return sample


def answer(
    loaded: Loaded, action: str, question: Question, media_type: str, settings: Settings
) -> bytes:
    """The body of the reply."""
    if action == "predict":
        with collect_notices() as notices:
            results = _predict(loaded, question, settings)
        return prediction_reply(loaded, question, results, notices, media_type)
    with collect_notices() as notices:
        names, result = _transform(loaded, action, question.features, media_type, settings)
    question = question._replace(warnings=[*question.warnings, *notices])
    if media_type != JSON:
        return to_table(dict(zip(names, to_dense(result).T, strict=True)), media_type)
    return to_json(_heading(loaded, question) | {"columns": names, "X": jsonable(result)})


def prediction_reply(
    loaded: Loaded,
    question: Question,
    results: dict[str, Array],
    notices: list[str],
    media_type: str,
) -> bytes:
    """The body that carries what a model has predicted."""
    if media_type != JSON:
        return to_table(_flat_columns(results, loaded.classes or []), media_type)
    reply = _heading(loaded, question)
    if notices:
        reply["warnings"] = [*question.warnings, *notices]
    if loaded.classes is not None:
        reply["classes"] = loaded.classes
    for field, values in results.items():
        reply[field] = jsonable(values)
    return to_json(reply)


def _heading(loaded: Loaded, question: Question) -> dict[str, Any]:
    heading: dict[str, Any] = {"model": loaded.name, "version": loaded.version}
    if question.warnings:
        heading["warnings"] = question.warnings
    return heading


def _predict(loaded: Loaded, question: Question, settings: Settings) -> dict[str, Array]:
    X = question.features.for_model(loaded.accepts, loaded.inputs, settings)
    methods = {
        field: require_method(loaded, METHODS[field], f"give {field}") for field in question.include
    }
    each = loaded.targets + sum(method(take_rows(X, slice(1))).size for method in methods.values())
    if each > 1:
        require_reply_fits(settings, X.shape[0] * each)
    results = {"predictions": loaded.methods["predict"](X)}
    for field, method in methods.items():
        results[field] = method(X)
    return results


def _transform(
    loaded: Loaded, action: str, features: Features, media_type: str, settings: Settings
) -> tuple[tuple[str, ...], Any]:
    assert loaded.outputs
    forward = action == "transform"
    source = input_schema(loaded, action)
    names = (loaded.outputs if forward else loaded.inputs).names
    X = features.for_model(loaded.accepts, source, settings)
    if not forward:  # the model knows the names of its input columns only
        check_values(X, loaded.accepts, source.names)
    may_be_sparse = media_type == JSON and (hasattr(X, "nnz") or source.mixed)
    with collect_notices():
        sparse = may_be_sparse and hasattr(loaded.methods[action](take_rows(X, slice(1))), "nnz")
    if sparse:
        growth = len(names) // X.shape[1] if forward and not source.mixed else 1
        require_reply_fits(settings, X.nnz * growth if growth > 1 else 0)
    else:
        require_reply_fits(settings, X.shape[0] * len(names))
    result = loaded.methods[action](X)
    if isinstance(result, list):  # the words of each document
        result = np.array([" ".join(words) for words in result], object)
    require_reply_fits(settings, result.nnz if sparse and source.mixed else 0)
    return names, result if result.ndim == 2 else result[:, None]


def _flat_columns(results: dict[str, Array], classes: list[Any]) -> dict[str, Array]:
    labels = list(map(label_text, classes))
    columns = {}
    for field, values in results.items():
        if values.ndim == 1:
            columns[field] = values
            continue
        suffixes: Iterable[Any] = labels or range(values.shape[1])
        if labels and values.shape[1] != len(labels):
            suffixes = map("_vs_".join, combinations(labels, 2))
        columns |= {f"{field}_{suffix}": v for suffix, v in zip(suffixes, values.T, strict=True)}
    return columns
