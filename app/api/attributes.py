"""Finds a fitted attribute, at any depth of a model."""

from typing import Any

import numpy as np

import core
from app import specs
from app.errors import NotFound
from app.settings import Settings
from app.tables.limits import require_reply_fits
from app.tables.replies import jsonable
from core.base.declaration import fitted_names
from core.base.wording import listed, shown

_Holders = dict[str, tuple[core.Estimator, str]]
"""Each attribute's path, with the estimator that has it and its name there."""

_ABSENT = object()


def read_attribute(estimator: core.Estimator, path: str, settings: Settings) -> Any:
    """The value at a path such as `svm__n_support_`, as `to_json` takes it."""
    holders = _holders(estimator)
    if path not in holders:
        raise NotFound(
            f"The model has no attribute {shown(path)}; it has {listed(list(holders), 50)}."
        )
    value = getattr(*holders[path])
    require_reply_fits(settings, _cells(value))
    return _document(value)


def _holders(estimator: core.Estimator) -> _Holders:
    if isinstance(estimator, core.Prepared):
        (_, encoder), (_, model) = estimator.pipeline_.steps
        return ({} if isinstance(encoder, str) else _under("prepare", encoder)) | _holders(model)
    held = {name: getattr(estimator, name, _ABSENT) for name in fitted_names(type(estimator))}
    holders = {
        name: (estimator, name)
        for name, value in held.items()
        if value is not _ABSENT and not isinstance(value, core.Estimator)
    }
    children = estimator.get_params() | getattr(estimator, "named_transformers_", {})
    for key, given in children.items():
        child = held.get(f"{key}_", held.get(f"best_{key}_", given))  # a wrapper fits a copy
        if "__" not in key and isinstance(child, core.Estimator) and child.__sklearn_is_fitted__():
            holders |= _under(key, child)
    return holders


def _under(prefix: str, estimator: core.Estimator) -> _Holders:
    return {f"{prefix}__{path}": found for path, found in _holders(estimator).items()}


def _cells(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_cells, value.values() if isinstance(value, dict) else value))
    return int(getattr(value, "size", 1))


def _document(value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray):
        value = value.tolist()
    if isinstance(value, dict):
        return {specs.label_text(key): _document(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_document, value))
    return jsonable(specs.describe(value))
