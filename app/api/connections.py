"""A client's connection. Unlike uvicorn's own, it cuts off a client that is slow or never ends its
headers, and sends a reply's head and body together."""

import asyncio
from functools import cache
from http import HTTPStatus
from typing import Any, NamedTuple

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.api.problems import MEDIA_TYPE, Problem
from app.settings import Settings

_LEAST_RATE = 1024  # bytes a second
_MOST_HEAD = 2**19  # twice the longest read, so that one read of a body is never taken for it
_settings = cache(Settings)


class _Mark(NamedTuple):
    received: int
    request: Any
    unsent: int
    drains: int


class _Outlet:
    """The transport as a reply sees it. A second packet costs a tenth of a one-row prediction."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head, self.is_closing = transport, b"", transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        elif (self._head or data) and not self.is_closing():
            self._transport.writelines((self._head, data))
            self._head = b""

    def close(self) -> None:
        self.write(b"")
        self._transport.close()


class Connection(HttpToolsProtocol):
    """Each connection is looked at once in `client_seconds`, so requests need no timer."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._received = self._unparsed = self._drains = 0
        self._outlet: Any = _Outlet(transport)
        self._look(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._unparsed += len(data)
        if self._unparsed > _MOST_HEAD:
            self._refuse(431, "too_large", f"The headers pass {_MOST_HEAD // 2048} KB.")
            return
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("This is not valid HTTP.")
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client and `curl --http2` offer HTTP/2, and the parser would drop their bodies."""
        kept = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        if len(kept) == len(self.headers):
            self.send_400_response("This is not a proxy.")
            return
        first = b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join((first, *kept, b"", rest)))

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self.cycle.transport = self._outlet

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._outlet.write(b"")  # the head of a reply without a body
        super().on_response_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def resume_writing(self) -> None:
        self._drains += 1
        super().resume_writing()

    def _look(self, last: _Mark | None) -> None:
        seconds, cycle = _settings().client_seconds, self.cycle
        now = _Mark(self._received, cycle, self.transport.get_write_buffer_size(), self._drains)
        sending = cycle is None or cycle.response_complete or cycle.more_body
        waiting = now.unsent or (sending and not self.flow.read_paused)
        self._timer: asyncio.TimerHandle = self.loop.call_later(
            seconds, self._look, now if waiting else None
        )
        least = _LEAST_RATE * seconds
        if waiting and last and now[1:] == last[1:] and now.received - last.received < least:
            detail = f"The request stalled for FITSERVE_CLIENT_SECONDS, {seconds:g}."
            self._refuse(408, "request_timeout", detail)

    def _refuse(self, status: int, code: str, detail: str) -> None:
        if not self.transport.is_closing() and not (self.cycle and self.cycle.response_started):
            body = Problem.of(code, detail, status).model_dump_json()
            self.transport.write(
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: {MEDIA_TYPE}\r\n"
                f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
            )
        self.transport.abort()
