"""The routes that give a job's status, stream its progress and cancel it."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from fastapi import APIRouter, Response
from fastapi.sse import EventSourceResponse, format_sse_event

from dyme_adapters.errors import DymeError
from dyme_service.api.errors import Error, ErrorBody
from dyme_service.api.job_bodies import JobBody, body_of
from dyme_service.jobs.problem import Problem
from dyme_service.web.auth import Generator
from dyme_service.web.dependencies import TrackerDep

router = APIRouter(prefix="/jobs", tags=["Jobs"])


@router.get("/{id}", response_model_exclude_defaults=True)
async def get_job(id: str, caller: Generator, tracker: TrackerDep) -> JobBody:
    """Get a job's status, with its images if it succeeded and no later takedown covers them."""
    return body_of(await tracker.get(id, caller.tenant))


@router.delete("/{id}", response_model_exclude_defaults=True)
async def cancel_job(id: str, caller: Generator, tracker: TrackerDep) -> JobBody:
    """Cancel a job. A job that has already ended is returned unchanged."""
    return body_of(await tracker.cancel(id, caller.tenant))


@router.get(
    "/{id}/events", responses={200: {"content": {"text/event-stream": {}}}}, response_class=Response
)
async def follow_job(id: str, caller: Generator, tracker: TrackerDep) -> EventSourceResponse:
    """Stream the job as server-sent events: what `GET /jobs/{id}` gives, with its progress."""
    states = tracker.follow(id, caller.tenant)
    first = await anext(states)  # Before the stream starts, an unknown job can still be a 404.

    async def events() -> AsyncIterator[bytes]:
        async with aclosing(states):
            try:
                yield _event(body_of(first))
                async for job in states:
                    yield _event(body_of(job))
            except DymeError as error:
                yield _event(ErrorBody(error=Error.of(Problem.of(error))), "error")

    unbuffered = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return EventSourceResponse(events(), headers=unbuffered)


def _event(body: JobBody | ErrorBody, name: str | None = None) -> bytes:
    return format_sse_event(data_str=body.model_dump_json(exclude_defaults=True), event=name)
