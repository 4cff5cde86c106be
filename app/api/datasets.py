"""Data sets."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import IO, Annotated

import pyarrow as pa
from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from app.api.routing import (
    FILE_BODY,
    Limit,
    Page,
    ServicesDep,
    json_response,
    new_router,
    page,
    received,
)
from app.registry.datasets import DatasetSummary, StoredDataset
from app.tables.fields import Cell
from app.tables.files import convert
from app.tables.limits import require_reply_fits
from app.tables.options import FileOptions
from app.tables.replies import jsonable
from app.tables.sheets import ColumnInfo

router = new_router("datasets")

_READERS = ThreadPoolExecutor(2, "upload")  # reading one takes up to half a gigabyte


class UploadOptions(FileOptions):
    """The file's name, and overrides for what would be inferred."""

    filename: str = Field("", max_length=255)


class Dataset(DatasetSummary):
    """A stored table."""

    columns: list[ColumnInfo]


class DatasetRows(BaseModel):
    """Some rows of a data set."""

    columns: list[str]
    rows: list[list[Cell]]


def _reply(dataset: StoredDataset, status: int) -> Response:
    indexed = dataset.summary.read_as.index_names()
    columns = dataset.columns + [{"name": name, "type": "number", "missing": 0} for name in indexed]
    return json_response({**dataset.summary.model_dump(mode="json"), "columns": columns}, status)


@router.post("/datasets", status_code=201, response_model=Dataset, openapi_extra=FILE_BODY)
async def upload_dataset(
    request: Request, options: Annotated[UploadOptions, Query()], services: ServicesDep
) -> Response:
    """Upload a file, as the body's bytes: CSV, TSV, xlsx, Parquet, Arrow, JSON, JSON Lines or
    svmlight, gzipped or not."""
    scratch = services.store.scratch

    def keep(file: IO[bytes]) -> Response:
        with scratch() as parquet:
            table = convert(file, options.filename, options, services.settings, scratch, parquet)
            reply = _reply(services.datasets.add(parquet, table, options.filename), 201)
        pa.default_memory_pool().release_unused()
        return reply

    async with received(request, services.store) as file:
        return await asyncio.wrap_future(_READERS.submit(copy_context().run, keep, file))


@router.get("/datasets")
def list_datasets(
    request: Request, services: ServicesDep, after: str | None = None, limit: Limit = 100
) -> Page[DatasetSummary]:
    """List the data sets, newest first."""
    return page(request, services.datasets.page(after, limit + 1), limit, lambda item: item.id)


@router.get("/datasets/{id}", response_model=Dataset)
def get_dataset(id: str, services: ServicesDep) -> Response:
    """Describe a data set."""
    return _reply(services.datasets.get(id), 200)


@router.get("/datasets/{id}/rows", response_model=DatasetRows)
def get_dataset_rows(
    id: str,
    services: ServicesDep,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Response:
    """Read some rows of a data set."""
    dataset = services.datasets.get(id)
    names = dataset.names
    count = min(limit, dataset.summary.rows - offset)
    require_reply_fits(services.settings, count * len(names))
    wanted = range(offset, offset + count)
    rows = dataset.open(services.store, rows=wanted).rows() if wanted else []
    return json_response({"columns": names, "rows": [list(map(jsonable, row)) for row in rows]})


@router.delete("/datasets/{id}", status_code=204)
def delete_dataset(id: str, services: ServicesDep) -> None:
    """Delete a data set. Models fitted on it stay."""
    services.datasets.delete(id)
