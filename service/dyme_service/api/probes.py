"""For the orchestrator and for Prometheus. The API and the workers both serve these."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from dyme_service.web.auth import AnyKey
from dyme_service.web.dependencies import HealthDep

router = APIRouter(tags=["Operations"])


class Fine(BaseModel):
    status: Literal["ok"]


@router.get("/healthz")
async def healthz(health: HealthDep) -> Fine:
    """The process is alive. An outage of the database, Redis or the store does not fail this."""
    health.check_alive()
    return Fine(status="ok")


@router.get("/readyz")
async def readyz(health: HealthDep) -> Fine:
    """An image can be generated now. If not, the error says why."""
    await health.check_ready()
    return Fine(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(_: AnyKey, health: HealthDep) -> PlainTextResponse:
    """Metrics in Prometheus's text format."""
    return PlainTextResponse(health.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
