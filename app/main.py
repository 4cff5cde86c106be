"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import NoReturn

import numpy as np
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api import console, open_inference, openapi, predictions
from app.api.answering import Answering
from app.api.bodies import Bodies
from app.api.calls import Call
from app.api.gate import Gate
from app.api.problems import problem_response
from app.process import (
    exit_with_parent,
    on_stop_signal,
    prepare_process,
    set_numba_up,
    shorten_pauses,
)
from app.services import Services
from core.numerics.finite import require_finite


def create_app() -> ASGIApp:
    """The service: the gate, then predictions or else FastAPI's routes."""
    settings = prepare_process()
    set_numba_up()
    services = Services(settings)
    gate, bodies, routes = Gate(services.settings), Bodies(services.settings), _routes(services)
    answer = Answering(services)

    def dispatch(call: Call, receive: Receive) -> Awaitable[None]:
        if match := predictions.PATH.fullmatch(call.scope["path"]):
            call.route = match[2]
            return answer(match[1], predictions.TableCodec, call, receive)
        if match := open_inference.PATH.fullmatch(call.scope["path"]):
            call.route, ref = "infer", f"{match[1]}@{match[2]}" if match[2] else match[1]
            return answer(ref, open_inference.TensorCodec, call, receive)
        return routes(call.scope, receive, call.send)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await routes(scope, receive, send)
            return
        call = Call(scope, send)
        try:
            gate.admit(call)
            if bodies.is_trifle(call):
                await dispatch(call, receive)
            else:
                with bodies.counting(call, receive) as counted:
                    await dispatch(call, counted)
        except ClientDisconnect:
            pass
        except Exception as error:
            if call.status:
                raise
            await problem_response(error, scope["path"])(scope, receive, call.send)
        finally:
            call.end()

    return app


def _routes(services: Services) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        exit_with_parent()
        # The server ends the lifespan only once no request is left, and some wait for jobs.
        on_stop_signal(services.stopping.set)
        shorten_pauses()
        # The first compiled call of a process starts LLVM, which no request should wait for.
        asyncio.get_running_loop().run_in_executor(None, require_finite, np.zeros(1))
        services.cache.follow_changes(services.stopping)
        if services.worker:
            services.worker.start()
        yield
        if services.worker:
            await asyncio.to_thread(services.worker.stop)

    api = FastAPIOffline(title="fitserve", lifespan=lifespan, redoc_url=None)
    api.state.services = services
    api.openapi = openapi.document  # type: ignore[method-assign]
    for router in (*openapi.ROUTERS, console.router):
        api.include_router(router)
    for kind in (RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, _pass_on)
    return api


async def _pass_on(_: Request, error: Exception) -> NoReturn:
    """Replaces FastAPI's own error replies, so that one place writes them all."""
    raise error
