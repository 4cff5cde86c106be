"""Bounds the bytes of each request's body, and of all those in memory together."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import Message, Receive

from app.api.calls import Call
from app.errors import Unavailable
from app.registry.store import IN_MEMORY
from app.settings import MEBIBYTE, Settings
from app.tables.limits import require_bytes_within

_UPLOADS = re.compile(r"/v1/(datasets|models/[^/]+/import)")


class Bodies:
    """It belongs to the event loop."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._held = settings, 0
        self._trifle = min(2**16, min(settings.max_body_mb, settings.max_upload_mb) * MEBIBYTE)

    def is_trifle(self, call: Call) -> bool:
        """Whether a body is too short to be worth counting, and so passes any overload."""
        stated = int(call.headers.get(b"content-length", 0))
        return stated <= self._trifle and b"transfer-encoding" not in call.headers

    @contextmanager
    def counting(self, call: Call, receive: Receive) -> Iterator[Receive]:
        """A `receive` that refuses what passes a limit. Its bytes count until the block ends."""
        settings, spills = self._settings, _UPLOADS.fullmatch(call.scope["path"])
        limit, received, held = "max_upload_mb" if spills else "max_body_mb", 0, 0

        async def counted() -> Message:
            nonlocal received, held
            message = await receive()
            received += len(message.get("body", b""))
            require_bytes_within(settings, limit, received, "The body")
            more = (min(received, IN_MEMORY) if spills else received) - held
            is_over = self._held + more > settings.max_buffered_mb * MEBIBYTE
            if more and is_over and self._held > held:  # a body that is alone may pass
                raise Unavailable(
                    "The requests under way hold more than FITSERVE_MAX_BUFFERED_MB, "
                    f"{settings.max_buffered_mb:g}; try again."
                )
            self._held, held = self._held + more, held + more
            return message

        require_bytes_within(
            settings, limit, int(call.headers.get(b"content-length", 0)), "The body"
        )
        try:
            yield counted
        finally:
            self._held -= held
