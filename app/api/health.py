"""Probes and metrics."""

from contextlib import suppress
from typing import Literal

from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from app.api.routing import ServicesDep, new_router
from app.errors import Unavailable
from app.metrics import exposition

router = new_router("health", "")


class Health(BaseModel):
    """All is well."""

    status: Literal["ok"] = "ok"


@router.get("/health/live")
async def live() -> Health:
    """Whether the process answers."""
    return Health()


@router.get("/health/ready")
def ready(services: ServicesDep) -> Health:
    """Whether the database, the store and this process's job worker are all working."""
    services.check()
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(services: ServicesDep) -> PlainTextResponse:
    """Counts and timings for Prometheus. The queue is left out if the database is down."""
    unfinished = {}
    with suppress(Unavailable):
        unfinished = services.jobs.depth()
    return PlainTextResponse(exposition(unfinished), media_type="text/plain; version=0.0.4")
