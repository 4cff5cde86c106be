"""The one path of a prediction or a transform, whichever protocol asks.

A one-row prediction takes less time than FastAPI's routing and validation would, so this is plain
ASGI, and is dispatched ahead of it.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Protocol

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.api.batching import Batcher
from app.api.calls import Call
from app.api.inference import Question, Reply, compute
from app.registry.loading import Loaded
from app.services import Services
from core.base.notices import collect_notices
from core.numerics.threads import thread_count

# Up to these sizes a request takes under a millisecond, and is quicker than a hand-over.
_SMALL_TEXT, _SMALL_BINARY = 2**14, 2**18
_SMALL_WORK = 8_000_000  # rows times the model's bytes


class Codec(Protocol):
    """Reads one request, and writes its reply."""

    is_binary: bool
    """Whether the body should hold numbers as the model takes them, which need no parsing."""

    def quick_question(self) -> Question | None:
        """The question of a short body, unless even that could be slow to read."""

    def question(self) -> Question:
        """The question."""

    def reply(self, question: Question, results: dict[str, Any], notices: list[str]) -> Reply:
        """The reply that carries each method's result."""


class Answering:
    """Small requests are answered on the event loop and large ones on threads."""

    def __init__(self, services: Services) -> None:
        self._services, self._batcher = services, Batcher()
        self._threads = ThreadPoolExecutor(thread_count() + 1, thread_name_prefix="predict")

    async def __call__(
        self,
        ref: str,
        codec_of: Callable[[Call, bytes, Loaded, Services], Codec],
        call: Call,
        receive: Receive,
    ) -> None:
        if call.scope["method"] != "POST":
            raise HTTPException(405, headers={"Allow": "POST"})
        body = await _read_body(receive)
        loaded = await self._services.cache.get(ref)
        call.model, codec = loaded.name, codec_of(call, body, loaded, self._services)
        is_short = len(body) <= (_SMALL_BINARY if codec.is_binary else _SMALL_TEXT)
        question = codec.quick_question() if is_short else None
        if question is None or question.rows * loaded.size > _SMALL_WORK:
            work = self._threads.submit(
                copy_context().run, self._answer, call, loaded, codec, question
            )
            content, headers = await asyncio.wrap_future(work)
        elif question.methods == ("predict",) and not loaded.inputs.mixed:
            X = question.features.for_model(loaded.accepts, loaded.inputs, self._services.settings)
            found, notices = await self._batcher.predict(loaded.methods["predict"], X)
            content, headers = codec.reply(question, {"predict": found}, notices)
            call.rows = len(X)
        else:
            content, headers = self._answer(call, loaded, codec, question)
        headers.append((b"content-length", b"%d" % len(content)))
        await call.send({"type": "http.response.start", "status": 200, "headers": headers})
        await call.send({"type": "http.response.body", "body": content})

    def _answer(self, call: Call, loaded: Loaded, codec: Codec, question: Question | None) -> Reply:
        question = question or codec.question()
        with collect_notices() as notices:
            results = compute(loaded, question, self._services.settings)
        call.rows = question.rows
        return codec.reply(question, results, notices)


async def _read_body(receive: Receive) -> bytes:
    chunks = []
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(chunks)
