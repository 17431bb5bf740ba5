"""The routes for probes and metrics, which the API and the workers both serve."""

import asyncio
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from dyme_service.web.auth import AnyKey
from dyme_service.web.dependencies import HealthDep

router = APIRouter(tags=["Operations"])
NO_EMBEDDER_WARNING = (
    "Names are matched, but descriptions are not: the embedder could not be loaded. "
    "The log and the console have the cause."
)


class Alive(BaseModel):
    status: Literal["ok"]


class Ready(Alive):
    warnings: list[str] = Field([], description="Features that are out of service.")


@router.get("/healthz")
async def healthz(health: HealthDep) -> Alive:
    """Check that the process is alive. It passes even if the database, Redis or store is down."""
    health.check_alive()
    return Alive(status="ok")


@router.get("/readyz", response_model_exclude_defaults=True)
async def readyz(health: HealthDep) -> Ready:
    """Check that a job or a check would be answered now. If not, the error says why."""
    await health.check_ready()
    unmatched = await asyncio.to_thread(health.descriptions_warning)
    pictures = await asyncio.to_thread(health.picture_warnings)
    return Ready(status="ok", warnings=([NO_EMBEDDER_WARNING] if unmatched else []) + pictures)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(_: AnyKey, health: HealthDep) -> PlainTextResponse:
    """Get the server's metrics, in Prometheus's text format."""
    return PlainTextResponse(health.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
