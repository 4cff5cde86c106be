"""What a `partial_fit` continues, and what it may not change."""

import numpy as np

import core
from app import specs
from app.errors import InvalidRequest, NotFound
from app.jobs.requests import PartialFitRequest
from app.registry.models import Models
from app.registry.versions import Ref, Stored, Version
from core.base.table import Column
from core.base.targets import read_labels
from core.base.wording import listed
from core.numerics.arrays import Array

_ONLINE = [name for name, cls in core.ESTIMATORS.items() if hasattr(cls, "partial_fit")]


def base_of(models: Models, name: str, from_version: int | None) -> Stored | None:
    """The version to continue, or None if the model has none yet."""
    try:
        return models.get(Ref(name, from_version))
    except NotFound:
        if from_version is None:
            return None
        raise


def continued(request: PartialFitRequest, base: Version | None) -> tuple[specs.Spec, Array | None]:
    """The estimator's spec and, for a classifier, its classes."""
    spec = specs.parse(base.estimator) if base else request.estimator
    if spec is None:
        raise InvalidRequest("The model has no version yet, so this call must give its estimator.")
    if request.prepare or (base and base.preparation is not None):
        raise InvalidRequest(
            "A model with prepare cannot learn online, as its columns depend on all of its rows."
        )
    if spec.type not in _ONLINE or not hasattr(model := specs.build(spec), "partial_fit"):
        raise InvalidRequest(
            f"This {spec.type} cannot learn online. These can, if any model inside them does: "
            f"{', '.join(_ONLINE)}."
        )
    if (
        base
        and request.estimator
        and specs.settings_of(request.estimator) != specs.settings_of(spec)
    ):
        raise InvalidRequest(
            f"{base.model}@{base.version} is {model!r}, and partial_fit cannot change its "
            "estimator. Leave that out, or start again with fit or another name."
        )
    if "classifier" not in model.target_roles:
        return spec, None
    given = (
        request.classes and read_labels(Column.from_cells("classes", request.classes), None).classes
    )
    if base is None or base.classes is None:
        if not isinstance(given, np.ndarray):
            raise InvalidRequest(
                "The first call must give classes: every label that will ever come."
            )
        return spec, given
    if isinstance(given, np.ndarray) and given.tolist() != base.classes:
        raise InvalidRequest(f"classes must stay {listed(base.classes)}; got {listed(given)}.")
    return spec, read_labels(Column.from_cells("classes", base.classes), None).classes
