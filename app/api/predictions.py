"""Serves predict, transform and inverse_transform as plain ASGI.

A one-row prediction takes less time than FastAPI's routing and validation would, so these three
are dispatched ahead of it. `described` only puts them in the OpenAPI spec.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.api.batching import Batcher
from app.api.calls import Call
from app.api.datasets import FILE
from app.api.gate import PREDICT_ONLY
from app.api.inference import (
    Extra,
    PredictReply,
    PredictRequest,
    Question,
    TransformReply,
    TransformRequest,
    answer,
    input_schema,
    prediction_reply,
    read_sample,
)
from app.api.routing import ModelRef, new_router, parse_json
from app.api.services import Services
from app.errors import Forbidden
from app.tables.features import Schema
from app.tables.fields import DataFields
from app.tables.files import read_body
from app.tables.options import FileOptions
from app.tables.replies import ARROW, CSV, JSON
from app.tables.selection import select_for_model
from app.tables.typed_files import read_arrow
from core.numerics.threads import thread_count

PATH = re.compile(r"/v1/models/([^/]+)/(predict|transform|inverse_transform)")

# Up to these sizes a request takes under a millisecond, and is quicker than a hand-over.
_SMALL_BODY = 16_384
_SMALL_WORK = 8_000_000  # rows times the model's bytes


class TableOptions(FileOptions):
    """The query of a request whose body is the table itself."""

    include: list[Extra] = Field(default_factory=list)
    """With predict, what to give besides the predictions."""


class Predictions:
    """Small requests are answered on the event loop and large ones on threads."""

    def __init__(self, services: Services) -> None:
        self._services, self._batcher = services, Batcher()
        self._threads = ThreadPoolExecutor(thread_count() + 1, thread_name_prefix="predict")

    async def __call__(self, ref: str, action: str, call: Call, receive: Receive) -> None:
        scope, headers, call.route = call.scope, call.headers, action
        if scope["method"] != "POST":
            raise HTTPException(405, headers={"Allow": "POST"})
        settings, body = self._services.settings, await _read_body(receive)
        loaded = await self._services.cache.get(ref)
        call.model = loaded.name
        schema = input_schema(loaded, action)
        sent, wanted = _media_types(headers.get(b"content-type"), headers.get(b"accept"))
        query = _options(scope["query_string"])

        fields = (
            self._fields(body, action, call) if sent == JSON and len(body) <= _SMALL_BODY else None
        )
        if fields and type(fields.X) is list and len(fields.X) * loaded.size <= _SMALL_WORK:
            question = self._from_fields(fields, query, schema)
            call.rows = len(fields.X)
            if action == "predict" and not question.include and not schema.mixed:
                X = question.features.for_model(loaded.accepts, schema, settings)
                found, notices = await self._batcher.predict(loaded.methods[action], X)
                content = prediction_reply(
                    loaded, question, {"predictions": found}, notices, wanted
                )
            else:
                content = answer(loaded, action, question, wanted, settings)
        else:

            def answer_large() -> bytes:
                if sent == JSON:
                    question = self._from_fields(
                        fields or self._fields(body, action, call), query, schema
                    )
                else:
                    question = self._from_table(body, sent, query, schema)
                call.rows = question.features.values.shape[0]
                return answer(loaded, action, question, wanted, settings)

            content = await asyncio.get_running_loop().run_in_executor(self._threads, answer_large)

        head = [(b"content-type", wanted.encode()), (b"content-length", b"%d" % len(content))]
        if wanted != JSON:
            head.append((b"fitserve-model", f"{loaded.name}@{loaded.version}".encode()))
        await call.send({"type": "http.response.start", "status": 200, "headers": head})
        await call.send({"type": "http.response.body", "body": content})

    def _fields(self, body: bytes, action: str, call: Call) -> DataFields:
        request = PredictRequest if action == "predict" else TransformRequest
        fields = request.model_validate(parse_json(body, self._services.settings))
        if fields.dataset is not None and not call.is_admin:
            raise Forbidden(PREDICT_ONLY)
        return fields

    def _from_fields(self, fields: DataFields, query: TableOptions, schema: Schema) -> Question:
        include = [*(getattr(fields, "include", None) or ()), *query.include]
        return Question(read_sample(fields, schema, self._services).features, include)

    def _from_table(self, body: bytes, sent: str, query: TableOptions, schema: Schema) -> Question:
        settings = self._services.settings
        sheet = (
            read_arrow(body, settings)
            if sent == ARROW
            else read_body(body, query, settings, schema)
        )
        selection = select_for_model(schema, sheet.names, sheet.read_as)
        return Question(
            sheet.features(selection.features, schema.names), query.include, sheet.warnings
        )


async def _read_body(receive: Receive) -> bytes:
    chunks = []
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(chunks)


@lru_cache(maxsize=64)
def _options(query: bytes) -> TableOptions:
    given = QueryParams(query)
    include = [name for value in given.getlist("include") for name in value.split(",")]
    return TableOptions.model_validate(
        {**given, "include": include, "missing": given.getlist("missing")}
    )


@lru_cache(maxsize=64)
def _media_types(content_type: bytes | None, accept: bytes | None) -> tuple[str, str]:
    """The type of the body, and the type to answer in. Any other than the two tables is JSON."""
    sent = (content_type or b"").decode("latin-1").partition(";")[0].strip().lower()
    weights = {}
    for item in (accept or b"").decode("latin-1").lower().split(","):
        quality = re.search(r";\s*q=([01](?:\.\d*)?)", item)
        weights[item.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0
    offered = [name for name in weights if name in (JSON, CSV, ARROW) and weights[name]]
    return sent if sent in (CSV, ARROW) else JSON, max(
        offered, key=weights.__getitem__, default=JSON
    )


described = new_router("predictions")
_TABLES = {"content": {CSV: FILE, ARROW: FILE}}


def _describe(action: str, request: Any, reply: type, summary: str) -> None:
    def endpoint(ref: ModelRef, body: Any, options: Annotated[TableOptions, Query()]) -> None: ...

    endpoint.__annotations__["body"] = request
    described.post(
        f"/models/{{ref}}/{action}",
        name=action,
        description=f"{summary} The body may also be the table itself, as CSV or Arrow.",
        response_model=reply,
        responses={200: _TABLES},
        openapi_extra={"requestBody": _TABLES},
    )(endpoint)


_describe("predict", PredictRequest, PredictReply, "Predict each row.")
_describe("transform", TransformRequest, TransformReply, "Transform each row.")
_describe("inverse_transform", TransformRequest, TransformReply, "Undo a transform.")
