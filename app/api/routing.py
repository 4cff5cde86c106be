"""What the routes share: JSON bodies, names in paths, and paged lists."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from pydantic_core import from_json

from app.errors import InvalidRequest
from app.registry.versions import ALIAS, NAME
from app.tables.replies import JSON, to_json

T = TypeVar("T")

LARGEST_VERSION = 999_999_999

ModelName = Annotated[str, Path(pattern=f"^{NAME}$")]
ModelRef = Annotated[
    str, Path(description="`name` for its newest version, `name@3` or `name@alias`.")
]
AliasName = Annotated[str, Path(pattern=f"^{ALIAS}$")]
Limit = Annotated[int, Query(ge=1, le=1000)]


def parse_json(body: bytes) -> Any:
    """A body's document. NaN and Infinity are read, so that they can be refused by their place."""
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise InvalidRequest(f"The body is not valid JSON: {error}.") from None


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
            request.document = parse_json(await request.body())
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
