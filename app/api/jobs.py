"""Jobs: starting them, waiting for them, and their records."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any

import pydantic_core
from fastapi import Header, Query, Request, Response

from app.api.datasets import FILE_BODY, received
from app.api.problems import Problem
from app.api.routing import Limit, ModelName, Page, json_response, new_router, page
from app.api.services import Services, ServicesDep
from app.errors import Conflict, Outage
from app.jobs.queue import JobRecord
from app.jobs.requests import (
    EvaluateRequest,
    FitRequest,
    JobKind,
    JobRequest,
    PartialFitRequest,
    SelectRequest,
)
from app.jobs.selection import SelectReply
from app.registry.evaluations import Evaluation
from app.registry.versions import Version

router = new_router("jobs")

Wait = Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the job to end.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="A repeat with the same key gets the first call's outcome.",
    ),
]


class Job(JobRecord):
    """A fit, an import, a selection or an evaluation. Lists leave `result` out."""

    result: Version | SelectReply | Evaluation | None = None  # type: ignore[assignment]
    error: Problem | None = None  # type: ignore[assignment]


_STILL_GOING: dict[int | str, Any] = {202: {"model": Job, "description": "The job is still going."}}


@router.post("/models/{name}/fit", status_code=201, response_model=Version, responses=_STILL_GOING)
async def fit(
    name: ModelName,
    body: FitRequest,
    request: Request,
    services: ServicesDep,
    wait: Wait = 30,
    key: IdempotencyKey = None,
) -> Response:
    """Fit an estimator as a new version of a model."""
    job = await _submit(services, "fit", name, body, request, key)
    return await _outcome(services, job, wait, 201)


@router.post(
    "/models/{name}/partial_fit", status_code=201, response_model=Version, responses=_STILL_GOING
)
async def partial_fit(
    name: ModelName,
    body: PartialFitRequest,
    request: Request,
    services: ServicesDep,
    wait: Wait = 30,
    key: IdempotencyKey = None,
) -> Response:
    """Add a batch of rows to a model, as a new version. Calls are applied one after another."""
    job = await _submit(services, "partial_fit", name, body, request, key)
    return await _outcome(services, job, wait, 201)


@router.post(
    "/models/{name}/import",
    status_code=201,
    response_model=Version,
    responses=_STILL_GOING,
    openapi_extra=FILE_BODY,
)
async def import_model(
    name: ModelName,
    request: Request,
    services: ServicesDep,
    wait: Wait = 30,
    key: IdempotencyKey = None,
) -> Response:
    """Add an exported archive, the body's bytes, as a new version of a model."""
    async with received(request, services) as file:
        job = await asyncio.to_thread(services.jobs.submit_archive, name, file, key)
    return await _outcome(services, job, wait, 201)


@router.post("/select", response_model=SelectReply, responses=_STILL_GOING)
async def select(
    body: SelectRequest,
    request: Request,
    services: ServicesDep,
    wait: Wait = 30,
    key: IdempotencyKey = None,
) -> Response:
    """Find the columns that matter."""
    job = await _submit(services, "select", body.save_as, body, request, key)
    return await _outcome(services, job, wait, 200)


@router.post("/evaluate", response_model=Evaluation, responses=_STILL_GOING)
async def evaluate(
    body: EvaluateRequest,
    request: Request,
    services: ServicesDep,
    wait: Wait = 30,
    key: IdempotencyKey = None,
) -> Response:
    """Cross-validate an estimator. Every step of it is fitted anew for each fold."""
    job = await _submit(services, "evaluate", None, body, request, key)
    return await _outcome(services, job, wait, 200)


@router.get("/jobs")
def list_jobs(
    request: Request, services: ServicesDep, after: str | None = None, limit: Limit = 100
) -> Page[Job]:
    """List the jobs, newest first."""
    jobs = [Job(**_document(job)) for job in services.jobs.page(after, limit + 1)]
    return page(request, jobs, limit, lambda job: job.id)


@router.get("/jobs/{id}", response_model=Job)
def get_job(id: str, services: ServicesDep) -> Response:
    """See a job's status and progress, and its result or error."""
    return json_response(_document(_notice(services, services.jobs.get(id))))


@router.post("/jobs/{id}/cancel", response_model=Job)
def cancel_job(id: str, services: ServicesDep) -> Response:
    """Stop a job. It leaves no version."""
    return json_response(_document(services.jobs.cancel(id)))


@router.delete("/jobs/{id}", status_code=204)
def delete_job(id: str, services: ServicesDep) -> None:
    """Delete the record of a job that has ended."""
    services.jobs.delete(id)


async def _submit(
    services: Services,
    kind: JobKind,
    model: str | None,
    body: JobRequest,
    request: Request,
    key: str | None,
) -> JobRecord:
    document = await request.json()

    def submit() -> JobRecord:
        # One spelling, so that a retry with its fields in another order is the same request.
        fields = {
            name: _sorted(v) if isinstance(v, dict) else v for name, v in sorted(document.items())
        }
        return services.jobs.submit(kind, model, body, pydantic_core.to_json(fields), key)

    return await asyncio.to_thread(submit)


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(item) for key, item in sorted(value.items())}
    return list(map(_sorted, value)) if isinstance(value, list) else value


async def _outcome(services: Services, job: JobRecord, wait: float, status: int) -> Response:
    started = time.monotonic()
    while job.ended_at is None:
        waited = time.monotonic() - started
        if waited >= wait or services.stopping.is_set():
            response = json_response(_document(job), 202)
            response.headers["Location"] = f"/v1/jobs/{job.id}"
            return response
        await asyncio.sleep(min(0.005 + waited / 20, 0.25, wait - waited))
        with suppress(Outage):  # the job was taken, so the caller must not be told otherwise
            job = await asyncio.to_thread(services.jobs.get, job.id)
    _notice(services, job)
    if job.error:
        return Problem.of(job.error["code"], job.error["detail"]).response()
    if job.status == "cancelled":
        raise Conflict(f"Job {job.id} was cancelled.")
    return json_response(job.result, status)


def _notice(services: Services, job: JobRecord) -> JobRecord:
    """A job may have ended in another process, and its caller will ask for the model next."""
    if job.status == "succeeded" and job.model:
        services.models.on_change(job.model)
    return job


def _document(job: JobRecord) -> dict[str, Any]:
    error = Problem.of(job.error["code"], job.error["detail"]).model_dump() if job.error else None
    return {**job.model_dump(mode="json"), "error": error}
