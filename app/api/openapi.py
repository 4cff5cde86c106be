"""The OpenAPI document."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from app.api import (
    archives,
    datasets,
    estimators,
    health,
    jobs,
    models,
    open_inference,
    predictions,
    scoring,
)
from app.api.examples import add_examples
from app.api.problems import MEDIA_TYPE, InferenceError, Problem

_FIRST, _LAST = (estimators, datasets, jobs), (scoring, archives, models, health)
ROUTERS = [module.router for module in (*_FIRST, open_inference, *_LAST)]


@cache
def document() -> dict[str, Any]:
    """Every route, each with typed errors and an id that reads as a method's name."""
    api = FastAPI(
        title="fitserve",
        summary="Fits, stores and serves classical machine-learning models.",
        version=version("fitserve"),
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    described = (predictions.described, open_inference.described)
    for router in (*ROUTERS[: len(_FIRST)], *described, *ROUTERS[len(_FIRST) :]):
        error = InferenceError if router.prefix == "/v2" else Problem
        api.include_router(
            router, responses={"default": {"model": error, "description": "What went wrong."}}
        )
    spec = api.openapi()
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{"key": []}, {}]
    for path, operations in spec["paths"].items():
        for operation in operations.values():
            add_examples(operation)
            if not path.startswith("/v2"):
                schema = {"$ref": "#/components/schemas/Problem"}
                operation["responses"]["default"]["content"] = {MEDIA_TYPE: {"schema": schema}}
    return spec
