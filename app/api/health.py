"""Probes."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from app.api.routing import new_router
from app.api.services import ServicesDep
from app.registry.schema import models

router = new_router("health", "/health")


class Health(BaseModel):
    """All is well."""

    status: Literal["ok"] = "ok"


@router.get("/live")
async def live() -> Health:
    """Whether the process answers."""
    return Health()


@router.get("/ready")
def ready(services: ServicesDep) -> Health:
    """Whether the database, the store and this process's job worker are all working."""
    with services.database.reading() as connection:
        connection.execute(sa.select(models).limit(1))
    services.store.check()
    if services.worker:
        services.worker.check()
    return Health()
