"""Models, versions, aliases and fitted attributes."""

import asyncio
from typing import Annotated, Any

import numpy as np
from fastapi import Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

import core
from app import specs
from app.api.calls import CallDep
from app.api.routing import (
    LARGEST_VERSION,
    AliasName,
    Limit,
    ModelName,
    ModelRef,
    Page,
    json_response,
    new_router,
    page,
)
from app.api.services import ServicesDep
from app.errors import NotFound
from app.registry.models import Alias
from app.registry.versions import Ref, Version, VersionSummary
from app.settings import Settings
from app.tables.fields import Label
from app.tables.limits import require_reply_fits
from app.tables.replies import jsonable
from core.base.declaration import fitted_names
from core.base.table import Kind, listed, shown

router = new_router("models")

_ABSENT = object()


class AliasTarget(BaseModel):
    """The version that an alias is to stand for."""

    model_config = ConfigDict(extra="forbid")

    version: int = Field(ge=1, le=LARGEST_VERSION, strict=True)


class ModelSchema(BaseModel):
    """What a caller must know to ask a version."""

    model: str
    version: int
    columns: list[str]
    column_types: list[Kind]
    classes: list[Label] | None


class Attribute(BaseModel):
    """A fitted attribute: a number, nested lists, a mapping or a sparse matrix."""

    value: Any


@router.get("/models")
def list_models(
    request: Request, services: ServicesDep, after: str | None = None, limit: Limit = 100
) -> Page[VersionSummary]:
    """List the models by name, each with its newest version."""
    return page(request, services.models.newest(after, limit + 1), limit, lambda item: item.model)


@router.get("/models/{ref}", response_model=Version)
def get_model(ref: ModelRef, services: ServicesDep, call: CallDep) -> Version | Response:
    """Describe a version. A predict key gets only its schema."""
    if not call.is_admin:
        return json_response(get_schema(ref, services).model_dump())
    return services.models.get(Ref.parse(ref)).version


@router.get("/models/{ref}/schema")
def get_schema(ref: ModelRef, services: ServicesDep) -> ModelSchema:
    """See the columns that a version takes, and the classes that it gives."""
    return ModelSchema(**dict(services.models.get(Ref.parse(ref)).version))


@router.get("/models/{name}/versions")
def list_versions(
    name: ModelName,
    request: Request,
    services: ServicesDep,
    after: Annotated[int, Query(ge=0, le=LARGEST_VERSION)] = 0,
    limit: Limit = 100,
) -> Page[VersionSummary]:
    """List a model's versions, oldest first."""
    return page(
        request, services.models.history(name, after, limit + 1), limit, lambda v: v.version
    )


@router.get("/models/{ref}/attributes/{name}", response_model=Attribute)
async def get_attribute(ref: ModelRef, name: str, services: ServicesDep) -> Response:
    """Read a fitted attribute, such as `coef_`, or `svm__n_support_` in a pipeline."""
    loaded = await services.cache.get(ref)
    return await asyncio.to_thread(_attribute, loaded.estimator, name, services.settings)


@router.put("/models/{name}/aliases/{alias}")
def set_alias(name: ModelName, alias: AliasName, body: AliasTarget, services: ServicesDep) -> Alias:
    """Point an alias at a version: promote, or roll back."""
    return services.models.set_alias(name, alias, body.version)


@router.delete("/models/{name}/aliases/{alias}", status_code=204)
def delete_alias(name: ModelName, alias: AliasName, services: ServicesDep) -> None:
    """Delete an alias. Its version stays."""
    services.models.delete_alias(name, alias)


@router.delete("/models/{ref}", status_code=204)
def delete_model(
    ref: Annotated[str, Path(description="`name` for every version, or `name@3` for one.")],
    services: ServicesDep,
) -> None:
    """Delete a model, or one version of it."""
    services.models.delete(Ref.parse(ref))


@router.delete("/models/{name}/versions/{version}", status_code=204)
def delete_version(name: ModelName, version: int, services: ServicesDep) -> None:
    """Delete one version."""
    delete_model(f"{name}@{version}", services)


def _attribute(estimator: core.Estimator, name: str, settings: Settings) -> Response:
    holders = _attribute_holders(estimator)
    if name not in holders:
        raise NotFound(
            f"The model has no attribute {shown(name)}; it has {listed(list(holders), 50)}."
        )
    value = getattr(*holders[name])
    require_reply_fits(settings, _cells(value))
    return json_response({"value": _document(value)})


def _cells(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_cells, value.values() if isinstance(value, dict) else value))
    return int(getattr(value, "size", 1))


def _document(value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray):
        value = value.tolist()
    if isinstance(value, dict):
        return {specs.label_text(key): _document(item) for key, item in value.items()}
    return (
        list(map(_document, value)) if isinstance(value, list) else jsonable(specs.describe(value))
    )


def _attribute_holders(estimator: core.Estimator) -> dict[str, tuple[core.Estimator, str]]:
    """Each attribute's path, with the estimator that has it and its name there."""
    if isinstance(estimator, core.Prepared):
        (_, encoder), (_, model) = estimator.pipeline_.steps
        own = {} if isinstance(encoder, str) else _attribute_holders(encoder)
        return {f"prepare__{path}": found for path, found in own.items()} | _attribute_holders(
            model
        )
    held = {name: getattr(estimator, name, _ABSENT) for name in fitted_names(type(estimator))}
    holders = {
        name: (estimator, name)
        for name, value in held.items()
        if value is not _ABSENT and not isinstance(value, core.Estimator)
    }
    for key, child in (
        estimator.get_params() | getattr(estimator, "named_transformers_", {})
    ).items():
        child = held.get(
            f"{key}_", held.get(f"best_{key}_", child)
        )  # a wrapper fits a copy of its parameter
        if "__" not in key and isinstance(child, core.Estimator) and child.__sklearn_is_fitted__():
            holders |= {
                f"{key}__{path}": found for path, found in _attribute_holders(child).items()
            }
    return holders
