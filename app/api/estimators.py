"""The catalogue of estimators."""

import inspect
from functools import cache
from typing import Any

from pydantic import BaseModel, Field

import core
from app.api.routing import new_router
from app.errors import NotFound
from app.registry.loading import SERVED
from app.specs import SPECS
from core.base.declaration import descriptions, fitted_names
from core.base.wording import shown

router = new_router("estimators")


class EstimatorInfo(BaseModel):
    """What an estimator is, does and takes. A pipeline acts as its last step does."""

    type: str
    description: str
    roles: list[str]
    methods: list[str]
    params: dict[str, dict[str, Any]] = Field(description="The JSON Schema of each parameter.")
    required: list[str] = Field(description="The parameters that have no default.")
    attributes: dict[str, str] = Field(description="What each fitted attribute holds.")


class EstimatorList(BaseModel):
    """Every estimator."""

    items: list[EstimatorInfo]


@cache
def describe(name: str) -> EstimatorInfo:
    """An estimator's entry."""
    cls = core.ESTIMATORS[name]
    schemas = SPECS[name].model_json_schema(
        ref_template="/openapi.json#/components/schemas/{model}"
    )
    methods = ("fit", "partial_fit", *SERVED, "score")
    return EstimatorInfo(
        type=name,
        description=inspect.getdoc(cls) or "",
        roles=sorted(cls.declared_roles()),
        methods=[method for method in methods if hasattr(cls, method)],
        params=schemas["$defs"][f"{name}Params"]["properties"],
        required=schemas["$defs"][f"{name}Params"].get("required", []),
        attributes={
            a: descriptions(cls).get(a) or getattr(cls, a).__doc__ for a in fitted_names(cls)
        },
    )


@router.get("/estimators")
def list_estimators() -> EstimatorList:
    """List the estimators."""
    return EstimatorList(items=list(map(describe, SPECS)))


@router.get("/estimators/{type}")
def get_estimator(type: str) -> EstimatorInfo:
    """Describe an estimator."""
    if type not in SPECS:
        raise NotFound(f"There is no estimator {shown(type)}; there are {', '.join(SPECS)}.")
    return describe(type)
