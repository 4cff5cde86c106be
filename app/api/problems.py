"""Every error, as `application/problem+json` (RFC 9457) or, under `/v2`, in its own form."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

import core
from app import errors

MEDIA_TYPE = "application/problem+json"

_log = logging.getLogger(__name__)
_STATUSES = {
    errors.InvalidRequest.code: 422,
    errors.InvalidParameter.code: 422,
    errors.InvalidData.code: 422,
    errors.KeyReused.code: 422,
    errors.NotFound.code: 404,
    errors.Conflict.code: 409,
    errors.TooLarge.code: 413,
    errors.Unauthorized.code: 401,
    errors.Forbidden.code: 403,
    errors.Unavailable.code: 503,
    errors.ServiceError.code: 500,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    """What went wrong. `code` is stable; `detail` is for people."""

    status: int
    title: str
    detail: str
    code: str

    @classmethod
    def of(cls, code: str, detail: str, status: int | None = None) -> "Problem":
        """The problem of an error code."""
        status = status or _STATUSES[code]
        return cls(status=status, title=HTTPStatus(status).phrase, detail=detail, code=code)

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        """The reply that carries it."""
        headers = headers or _HEADERS.get(self.status)
        return Response(self.model_dump_json(), self.status, headers, MEDIA_TYPE)


class InferenceError(BaseModel):
    """What went wrong, as the Open Inference Protocol tells it."""

    error: str


def problem_response(error: Exception, path: str) -> Response:
    """The reply to any exception."""
    problem, headers = _problem_of(error), getattr(error, "headers", None)
    if path != "/v2" and not path.startswith("/v2/"):
        return problem.response(headers)
    body, status = InferenceError(error=problem.detail).model_dump_json(), problem.status
    return Response(
        body, 400 if status == 422 else status, headers or _HEADERS.get(status), "application/json"
    )


def _problem_of(error: Exception) -> Problem:
    if isinstance(error, HTTPException):
        return Problem.of(
            HTTPStatus(error.status_code).name.lower(), error.detail, error.status_code
        )
    if isinstance(error, core.CoreError):
        error = errors.as_service_error(error)
    elif isinstance(error, RequestValidationError | ValidationError):
        error = errors.InvalidRequest(_explain(error.errors()))
    elif isinstance(error, MemoryError):
        error = errors.TooLarge("The request needs more memory than the server has.")
    elif not isinstance(error, errors.ServiceError):
        _log.error("A request failed", exc_info=error)
        error = errors.ServiceError("The request failed unexpectedly; see the log.")
    return Problem.of(error.code, str(error))


def _explain(faults: Sequence[Any]) -> str:
    """The first few faults. The input is left out: it can be huge, or not be JSON."""
    lines = []
    for fault in faults[:5]:
        place = ".".join(str(part)[:60] for part in fault["loc"] if part != "body") or "The request"
        message = "there is no such field" if fault["type"] == "extra_forbidden" else fault["msg"]
        lines.append(f"{place}: {message.removeprefix('Value error, ')[:2000]}.")
    return " ".join(lines)
