"""The ASGI application."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api import openapi, predictions
from app.api.gate import Gate
from app.api.problems import problem_response
from app.api.services import Services
from app.jobs.pool import exit_with_parent
from app.settings import Settings


def create_app() -> ASGIApp:
    """The service: the gate, then predictions or else FastAPI's routes."""
    services = Services(Settings())
    gate, routes = Gate(services.settings), _routes(services)
    predict = predictions.Predictions(services)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await routes(scope, receive, send)
            return
        try:
            headers = dict(scope["headers"])
            gate.admit(scope["path"], headers)
            if b"content-length" not in headers:
                receive = gate.limited(scope["path"], receive)
            if match := predictions.PATH.fullmatch(scope["path"]):
                await predict(match[1], match[2], scope, headers, receive, send)
            else:
                await routes(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            await problem_response(error)(scope, receive, send)

    return app


def _routes(services: Services) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        exit_with_parent()
        _on_stop_signal(services.stopping.set)
        gc.freeze()  # a full collection would otherwise walk every imported module's objects
        if services.worker:
            services.worker.start()
        yield
        if services.worker:
            await asyncio.to_thread(services.worker.stop)

    api = FastAPIOffline(title="fitserve", lifespan=lifespan, redoc_url=None)
    api.state.services = services
    api.openapi = openapi.document  # type: ignore[method-assign]
    api.add_api_route("/", lambda: RedirectResponse("/docs"))
    for router in openapi.ROUTERS:
        api.include_router(router)
    for kind in (RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, _pass_on)
    return api


def _on_stop_signal(notice: Callable[[], None]) -> None:
    """The server ends the lifespan only once no request is left, and some wait for jobs."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(servers := signal.getsignal(number)):

            def handle(*args: Any, servers: Any = servers) -> None:
                notice()
                servers(*args)

            signal.signal(number, handle)


async def _pass_on(_: Request, error: Exception) -> NoReturn:
    """Replaces FastAPI's own error replies, so that one place writes them all."""
    raise error
