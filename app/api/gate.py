"""What every request passes first: who may call, and how large a body may be."""

import hashlib
import hmac
import ipaddress
import re
from functools import lru_cache

from starlette.types import Message, Receive

from app.errors import Forbidden, TooLarge, Unauthorized
from app.settings import MEBIBYTE, Settings

Headers = dict[bytes, bytes]

_OPEN = re.compile(r"/(health/(live|ready)|openapi\.json|docs|static-offline-docs/[\w.-]+)?")


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=64)
def _names_loopback(authority: bytes) -> bool:
    return is_loopback(re.sub(r":\d+$", "", authority.decode("latin-1")).strip("[]"))


class Gate:
    """Admits requests."""

    def __init__(self, settings: Settings) -> None:
        # Digests have one length, so a comparison's time says nothing about a key's.
        self._digests = [hashlib.sha256(key.encode()).digest() for key in settings.admin_keys]
        self._body = (settings.max_body_mb * MEBIBYTE, "MAX_BODY_MB")
        self._upload = (settings.max_upload_mb * MEBIBYTE, "MAX_UPLOAD_MB")

    def admit(self, path: str, headers: Headers) -> None:
        """Raise unless the request may go on."""
        if not self._digests:
            # Without a key, any web page in the user's browser could otherwise drive the service.
            host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
            if not _names_loopback(host) or (origin and origin.partition(b"://")[2] != host):
                raise Forbidden(
                    "Other hosts and origins are served only with FITSERVE_ADMIN_KEYS set."
                )
        elif not self._has_key(headers) and not _OPEN.fullmatch(path):
            raise Unauthorized("Send a valid key as 'Authorization: Bearer <key>'.")
        self._require_within(path, int(headers.get(b"content-length", 0)))

    def limited(self, path: str, receive: Receive) -> Receive:
        """`receive` for a body that did not state its length."""
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._require_within(path, received)
            return message

        return counting

    def _has_key(self, headers: Headers) -> bool:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        digest = hashlib.sha256(key.strip()).digest()
        matches = [hmac.compare_digest(digest, own) for own in self._digests]
        return scheme.lower() == b"bearer" and any(matches)

    def _require_within(self, path: str, size: int) -> None:
        limit, name = self._upload if path == "/v1/datasets" else self._body
        if size > limit:
            raise TooLarge(f"The body is larger than FITSERVE_{name}, {limit / MEBIBYTE:g}.")
