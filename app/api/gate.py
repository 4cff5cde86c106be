"""Who may call what."""

import hmac
import ipaddress
import re
from functools import lru_cache

from app.api.calls import Call
from app.errors import Forbidden, Unauthorized
from app.settings import Settings

_OPEN = re.compile(
    r"/((v2/)?health/(live|ready)|openapi\.json|docs|(static-offline-docs|console)/[\w.-]+)?"
)
_PREDICTING = re.compile(
    r"POST /v1/models/[^/]+/(predict|transform|inverse_transform)|GET /v1/models/[^/]+(/schema)?"
    r"|GET /v2|(GET|POST) /v2/models/[^/]+(/versions/[^/]+)?(/ready|/infer)?"
)
PREDICT_ONLY = (
    "A predict key can only predict and transform inline data, and read a model's schema."
)


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=64)
def _names_loopback(authority: bytes) -> bool:
    return is_loopback(re.sub(r":\d+$", "", authority.decode("latin-1")).strip("[]"))


@lru_cache(maxsize=64)
def _is_predicting(method: str, path: str) -> bool:
    return bool(_PREDICTING.fullmatch(f"{method} {path}"))


class Gate:
    """Admits requests."""

    def __init__(self, settings: Settings) -> None:
        self._keys = [(key.encode(), key in settings.admin_keys) for key in settings.keys]

    def admit(self, call: Call) -> None:
        """Raise unless the request may go on, and note whether it is an admin's."""
        scope, headers = call.scope, call.headers
        if not self._keys:
            # Without a key, any web page in the user's browser could otherwise drive the service.
            host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
            local = is_loopback(scope["server"][0]) and _names_loopback(host)
            if not local or (origin and origin.partition(b"://")[2] != host):
                raise Forbidden(
                    "Other hosts and origins are served only with FITSERVE_ADMIN_KEYS set."
                )
            call.is_admin = True
            return
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        # The time of a comparison follows the length of its second argument, and nothing else.
        found = [is_admin for own, is_admin in self._keys if hmac.compare_digest(own, key)]
        call.is_admin = any(found)
        if call.is_admin or (found and _is_predicting(scope["method"], scope["path"])):
            return
        if not _OPEN.fullmatch(scope["path"]):
            if found:
                raise Forbidden(PREDICT_ONLY)
            raise Unauthorized("Send a valid key as 'Authorization: Bearer <key>'.")
