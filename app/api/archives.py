"""Export: a version as an archive of JSON and arrays."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack

from fastapi.responses import StreamingResponse

import core
from app.api.routing import FILE, ModelRef, ServicesDep, new_router
from app.registry.versions import Ref

router = new_router("models")

_BYTES = "application/octet-stream"


@router.get(
    "/models/{ref}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {_BYTES: FILE}}},
)
async def export_model(ref: ModelRef, services: ServicesDep) -> StreamingResponse:
    """Download a version as a zip file of JSON and arrays, with no pickle in it."""
    with ExitStack() as stack:
        file = stack.enter_context(services.store.scratch())

        def write() -> str:
            version, _ = stored = services.models.get(Ref.parse(ref))
            core.save(stored.load(services.store), file, version.model_dump(mode="json"))
            return f"{version.model}-{version.version}.zip"

        disposition = f'attachment; filename="{await asyncio.to_thread(write)}"'
        headers = {"Content-Disposition": disposition, "Content-Length": str(file.tell())}
        opened = stack.pop_all()

    def parts() -> Iterator[bytes]:
        with opened:
            file.seek(0)
            yield from iter(lambda: file.read(2**20), b"")

    return StreamingResponse(parts(), headers=headers, media_type=_BYTES)
