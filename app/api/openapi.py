"""The OpenAPI document."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from app.api import archives, datasets, estimators, health, jobs, models, predictions, scoring
from app.api.problems import MEDIA_TYPE, Problem

ROUTERS = [
    module.router for module in (estimators, datasets, jobs, scoring, models, archives, health)
]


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
    problem = {"default": {"model": Problem, "description": "What went wrong."}}
    for router in (*ROUTERS, predictions.described):
        api.include_router(router, responses=dict(problem.items()))
    spec = api.openapi()
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{"key": []}, {}]
    for operations in spec["paths"].values():
        for operation in operations.values():
            schema = {"$ref": "#/components/schemas/Problem"}
            operation["responses"]["default"]["content"] = {MEDIA_TYPE: {"schema": schema}}
    return spec
