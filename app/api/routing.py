"""What the routes share: JSON and file bodies, names in paths, and paged lists."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import IO, Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from pydantic_core import from_json

from app.errors import InvalidRequest
from app.registry.store import Store
from app.registry.versions import ALIAS, NAME
from app.services import Services
from app.settings import Settings
from app.tables.limits import require_json_within, require_within
from app.tables.replies import JSON, to_json

T = TypeVar("T")

FILE = {"schema": {"type": "string", "format": "binary"}}
FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": FILE}}}

ModelName = Annotated[str, Path(pattern=f"^{NAME}$")]
ModelRef = Annotated[
    str, Path(description="`name` for its newest version, `name@3` or `name@alias`.")
]
AliasName = Annotated[str, Path(pattern=f"^{ALIAS}$")]
Limit = Annotated[int, Query(ge=1, le=1000)]


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


ServicesDep = Annotated[Services, Depends(_services)]


def parse_json(body: bytes, settings: Settings) -> Any:
    """A body's document. NaN and Infinity are read, so that they can be refused by their place."""
    require_json_within(settings, body)
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(settings) from None
        raise InvalidRequest(f"The body is not valid JSON: {error}.") from None


def _require_simple(document: Any, settings: Settings) -> None:
    """Refuse a spec that is too deep or has too many parts, before anything is built from it."""
    fields = document.items() if isinstance(document, dict) else ()
    level, parts = [value for key, value in fields if key in ("estimator", "selector")], 0
    for _ in range(settings.max_nesting):
        parts += sum(type(value) is dict and "type" in value for value in level)
        require_within(settings, "max_estimators", parts, "The number of estimators")
        nested = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        level = [item for items in nested for item in items if type(item) in (dict, list)]
    if level:
        raise _too_deep(settings)


def _too_deep(settings: Settings) -> InvalidRequest:
    return InvalidRequest(
        "The JSON has more levels of lists and objects than FITSERVE_MAX_NESTING, "
        f"{settings.max_nesting}."
    )


@asynccontextmanager
async def received(request: Request, store: Store) -> AsyncIterator[IO[bytes]]:
    """A request's body, in a scratch file."""
    with store.scratch() as file:
        async for part in request.stream():
            file.write(part)
        yield file


def json_response(document: Any, status: int = 200) -> Response:
    """A reply that skips the response model, which is slow on bulk values."""
    return Response(to_json(document), status, media_type=JSON)


class _JsonRequest(Request):
    document: Any

    async def json(self) -> Any:
        return self.document


class _JsonRoute(APIRoute):
    """Reads a body as JSON whatever its Content-Type, as `curl -d` sends another."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(original: Request) -> Response:
            headers = [(b"content-type", JSON.encode()), *original.scope["headers"]]
            request = _JsonRequest({**original.scope, "headers": headers}, original.receive)
            settings = request.app.state.services.settings
            request.document = parse_json(await request.body(), settings)
            _require_simple(request.document, settings)
            return await handle(request)

        return handle_json if self.body_field else handle


def new_router(tag: str, prefix: str = "/v1") -> APIRouter:
    """The router of one resource."""
    return APIRouter(prefix=prefix, tags=[tag], route_class=_JsonRoute)


class Page(BaseModel, Generic[T]):
    """Part of a list."""

    items: list[T]
    next: str | None = Field(description="The path and query of the next page, if there is one.")

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        return f"{params[0].__name__}Page"


def page(request: Request, items: list[T], limit: int, cursor: Callable[[T], Any]) -> Page[T]:
    """A page from up to `limit + 1` items; the extra one shows that there are more."""
    if len(items) <= limit:
        return Page(items=items, next=None)
    url = request.url.include_query_params(after=cursor(items[limit - 1]))
    return Page(items=items[:limit], next=f"{url.path}?{url.query}")
