"""How a route gets at the process's services."""

from typing import Annotated

from fastapi import Depends, Request

from dyme_service.health import Health
from dyme_service.wiring import Services


async def _services(request: Request) -> Services:
    return request.app.state.services


async def _health(request: Request) -> Health:
    return request.app.state.health


ServicesDep = Annotated[Services, Depends(_services)]
HealthDep = Annotated[Health, Depends(_health)]
