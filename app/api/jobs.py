"""Jobs: starting them, waiting for them, and their records."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import pydantic_core
from fastapi import Depends, Header, Query, Request, Response

from app.api.problems import Problem
from app.api.routing import (
    FILE_BODY,
    Limit,
    ModelName,
    Page,
    ServicesDep,
    json_response,
    new_router,
    page,
    received,
)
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
from app.services import Services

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


class Caller(NamedTuple):
    """A request that starts a job, and waits for it."""

    request: Request
    services: Services
    wait: float
    key: str | None

    async def submit(self, kind: JobKind, model: str | None, body: JobRequest) -> JobRecord:
        """Queue what its JSON asks for."""
        document, jobs = await self.request.json(), self.services.jobs
        return await asyncio.to_thread(
            lambda: jobs.submit(kind, model, body, _canonical(document), self.key)
        )

    async def submit_archive(self, model: str) -> JobRecord:
        """Queue the import of its body."""
        async with received(self.request, self.services.store) as file:
            return await asyncio.to_thread(self.services.jobs.submit_archive, model, file, self.key)

    async def outcome(self, job: JobRecord, status: int) -> Response:
        """The job's result or error or, if it outlasts the wait, the job itself."""
        services, started = self.services, time.monotonic()
        while job.ended_at is None:
            waited = time.monotonic() - started
            if waited >= self.wait or services.stopping.is_set():
                response = json_response(_document(job), 202)
                response.headers["Location"] = f"/v1/jobs/{job.id}"
                return response
            await asyncio.sleep(min(0.005 + waited / 20, 0.25, self.wait - waited))
            with suppress(Outage):  # the job was taken, so the caller must not be told otherwise
                job = await asyncio.to_thread(services.jobs.get, job.id)
        _notice(services, job)
        if job.error:
            return Problem.of(job.error["code"], job.error["detail"]).response()
        if job.status == "cancelled":
            raise Conflict(f"Job {job.id} was cancelled.")
        return json_response(job.result, status)


async def _caller(
    request: Request, services: ServicesDep, wait: Wait = 30, key: IdempotencyKey = None
) -> Caller:
    return Caller(request, services, wait, key)


CallerDep = Annotated[Caller, Depends(_caller)]
_STILL_GOING: dict[int | str, Any] = {202: {"model": Job, "description": "The job is still going."}}


@router.post("/models/{name}/fit", status_code=201, response_model=Version, responses=_STILL_GOING)
async def fit(name: ModelName, body: FitRequest, caller: CallerDep) -> Response:
    """Fit an estimator as a new version of a model."""
    return await caller.outcome(await caller.submit("fit", name, body), 201)


@router.post(
    "/models/{name}/partial_fit", status_code=201, response_model=Version, responses=_STILL_GOING
)
async def partial_fit(name: ModelName, body: PartialFitRequest, caller: CallerDep) -> Response:
    """Add a batch of rows to a model, as a new version. Calls are applied one after another."""
    return await caller.outcome(await caller.submit("partial_fit", name, body), 201)


@router.post(
    "/models/{name}/import",
    status_code=201,
    response_model=Version,
    responses=_STILL_GOING,
    openapi_extra=FILE_BODY,
)
async def import_model(name: ModelName, caller: CallerDep) -> Response:
    """Add an exported archive, the body's bytes, as a new version of a model."""
    return await caller.outcome(await caller.submit_archive(name), 201)


@router.post("/select", response_model=SelectReply, responses=_STILL_GOING)
async def select(body: SelectRequest, caller: CallerDep) -> Response:
    """Find the columns that matter."""
    return await caller.outcome(await caller.submit("select", body.save_as, body), 200)


@router.post("/evaluate", response_model=Evaluation, responses=_STILL_GOING)
async def evaluate(body: EvaluateRequest, caller: CallerDep) -> Response:
    """Cross-validate an estimator. Every step of it is fitted anew for each fold."""
    return await caller.outcome(await caller.submit("evaluate", None, body), 200)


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


def _canonical(document: dict[str, Any]) -> bytes:
    """One spelling, so that a retry with its fields in another order is the same request."""
    fields = sorted(document.items())
    return pydantic_core.to_json({k: _sorted(v) if isinstance(v, dict) else v for k, v in fields})


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(item) for key, item in sorted(value.items())}
    return list(map(_sorted, value)) if isinstance(value, list) else value


def _notice(services: Services, job: JobRecord) -> JobRecord:
    """A job may have ended in another process, and its caller will ask for the model next."""
    if job.status == "succeeded" and job.model:
        services.models.on_change(job.model)
    return job


def _document(job: JobRecord) -> dict[str, Any]:
    error = Problem.of(job.error["code"], job.error["detail"]).model_dump() if job.error else None
    return {**job.model_dump(mode="json"), "error": error}
