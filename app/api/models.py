"""Models, versions, aliases and fitted attributes."""

import asyncio
from typing import Annotated, Any

from fastapi import Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from app.api.attributes import read_attribute
from app.api.calls import CallDep
from app.api.routing import (
    AliasName,
    Limit,
    ModelName,
    ModelRef,
    Page,
    ServicesDep,
    json_response,
    new_router,
    page,
)
from app.registry.models import Alias
from app.registry.versions import LARGEST_VERSION, Ref, Version, VersionSummary
from app.tables.fields import Label
from core.base.table import Kind

router = new_router("models")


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
    versions = services.models.history(name, after, limit + 1)
    return page(request, versions, limit, lambda item: item.version)


@router.get("/models/{ref}/attributes/{name}", response_model=Attribute)
async def get_attribute(ref: ModelRef, name: str, services: ServicesDep) -> Response:
    """Read a fitted attribute, such as `coef_`, or `svm__n_support_` in a pipeline."""
    estimator = (await services.cache.get(ref)).estimator
    return await asyncio.to_thread(
        lambda: json_response({"value": read_attribute(estimator, name, services.settings)})
    )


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
