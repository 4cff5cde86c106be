"""What is known of a request while it is served, and is counted and logged when it ends."""

import itertools
import logging
import re
import secrets
import time
from collections.abc import Awaitable
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import Message, Scope, Send

from app import logs, metrics

Headers = dict[bytes, bytes]

_log = logging.getLogger(__name__)
_GIVEN_ID = re.compile(rb"[\w.:-]{1,128}")
_PROCESS, _numbers = secrets.token_hex(5), itertools.count(1)


class Call:
    """One request. Handlers fill in what they learn."""

    __slots__ = (
        "_send", "_started", "headers", "id", "is_admin", "model", "route", "rows",
        "scope", "status"
    )  # fmt: skip

    def __init__(self, scope: Scope, send: Send) -> None:
        self.scope, self._send, self._started = scope, send, time.perf_counter()
        self.headers: Headers = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.id = given.decode() if given and _GIVEN_ID.fullmatch(given) else _new_id()
        self.is_admin, self.route, self.model, self.rows = False, "", "", 0
        self.status = 0
        """That of the reply, once it has begun."""
        scope["call"] = self
        logs.request_id.set(self.id)

    def send(self, message: Message) -> Awaitable[None]:
        """ASGI's `send`, which adds the request's id to the reply."""
        if "status" in message:
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.id.encode())]
        return self._send(message)

    def end(self) -> None:
        """Count it. Failures and changes are logged, and the rest only at the level `debug`."""
        seconds, status = time.perf_counter() - self._started, self.status or 499
        route = self.route or getattr(self.scope.get("route"), "name", "other")
        metrics.count_request(route, self.model, status, seconds, self.rows)
        routine = status < 400 and (self.model or self.scope["method"] == "GET")
        if _log.isEnabledFor(level := logging.DEBUG if routine else logging.INFO):
            # A path's own text and its query are the caller's, so only what was found is named.
            named = self.scope.get("path_params") if status < 400 else None
            seen = logs.fields(
                method=self.scope["method"],
                route=route,
                path=named or None,
                model=self.model or None,
                status=status,
                milliseconds=round(seconds * 1000, 1),
                client=(self.scope.get("client") or [None])[0],
            )
            _log.log(level, "Request", extra=seen)


def _new_id() -> str:
    return f"{_PROCESS}-{next(_numbers):x}"


async def _call(request: Request) -> Call:
    call: Call = request.scope["call"]
    return call


CallDep = Annotated[Call, Depends(_call)]
