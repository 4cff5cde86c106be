"""What a model makes of a request's rows."""

from typing import Any, NamedTuple

import numpy as np

from app.errors import InvalidRequest
from app.registry.loading import Loaded
from app.services import Services
from app.settings import Settings
from app.specs import calibration_advice
from app.tables.features import Features, Schema
from app.tables.fields import DataFields
from app.tables.limits import require_reply_fits
from app.tables.selection import Sample, inline_sample, select_for_model
from app.tables.spelling import as_originals, conformed
from core import Table
from core.base.inputs import check_values
from core.base.notices import collect_notices
from core.base.rows import take_rows

Reply = tuple[bytes, list[tuple[bytes, bytes]]]
"""A body and its headers."""


class Question(NamedTuple):
    """A request, decoded."""

    features: Features
    methods: tuple[str, ...]
    """Those of the estimator to call."""
    may_be_sparse: bool = False
    """Whether the reply can hold a sparse matrix."""

    @property
    def rows(self) -> int:
        """How many there are."""
        return int(self.features.values.shape[0])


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
    if isinstance(table, Table):
        if schema.spelling.originals and dataset.summary.read_as.decimal:
            table = as_originals(table, schema.spelling)
        elif not schema.mixed and not table.is_numeric:  # codes such as 007 are stored as text
            table = conformed(table, schema.types, schema.spelling)
    return sample._replace(features=Features(table, names))


def compute(loaded: Loaded, question: Question, settings: Settings) -> dict[str, Any]:
    """Each method's result, unless together they would be too large a reply."""
    source = input_schema(loaded, question.methods[0])
    X, cells, uncounted = question.features.for_model(loaded.accepts, source, settings), 0, None
    for name in question.methods:
        if name == "inverse_transform":  # the model knows the names of its input columns only
            check_values(X, loaded.accepts, source.names)
        width = len(loaded.inputs.names) if name == "inverse_transform" else loaded.results[name][1]
        may_be_sparse = question.may_be_sparse and name.endswith("transform")
        if may_be_sparse and _gives_sparse(loaded, name, X, source):
            growth = width // len(source.names) if name == "transform" and not source.mixed else 1
            cells, uncounted = X.nnz * growth if growth > 1 else 0, name if source.mixed else None
        elif width > 1 or question.methods != ("predict",):
            cells += question.rows * width
    require_reply_fits(settings, cells)
    results = {name: _as_matrix(name, loaded.methods[name](X)) for name in question.methods}
    if uncounted:
        require_reply_fits(settings, results[uncounted].nnz)
    return results


def _gives_sparse(loaded: Loaded, method: str, X: Any, source: Schema) -> bool:
    if not (is_sparse := hasattr(X, "nnz")) and not source.mixed:
        return False
    if (key := (method, is_sparse)) not in loaded.gives_sparse:
        with collect_notices():
            first = loaded.methods[method](take_rows(X, slice(1)))
        loaded.gives_sparse[key] = hasattr(first, "nnz")
    return loaded.gives_sparse[key]


def _as_matrix(method: str, result: Any) -> Any:
    if isinstance(result, list):  # the words of each document
        result = np.array([" ".join(words) for words in result], object)
    return result[:, None] if result.ndim == 1 and method.endswith("transform") else result
