"""Try a prompt. It goes the way of any caller's, and no picture is shown unerased."""

import asyncio
import base64
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import Form, Response

from dyme_adapters.errors import DymeError
from dyme_service.api.generate import while_connected
from dyme_service.console.routing import console_router
from dyme_service.console.visit import Generator, Visit
from dyme_service.jobs.order import Order
from dyme_service.jobs.problem import Problem
from dyme_service.policy.actor import Actor

NO_TENANT = ""
"""No key or licence can name it."""
router = console_router("/try")


@router.get("")
def trial_form(visit: Generator, prompt: str = "") -> Response:
    return visit.page("trial.html", prompt=prompt, problem=None, result=None)


@router.post("")
async def try_prompt(visit: Generator, prompt: Annotated[str, Form()] = "") -> Response:
    page = partial(visit.page, "trial.html", prompt=prompt)
    caller = await asyncio.to_thread(_unlicensed, visit)
    order = Order(prompt)
    try:
        order.check(visit.services.settings)
        job = await while_connected(visit.request, visit.services.jobs.generate(order, caller))
    except DymeError as error:
        problem = Problem.of(error)
        return page(problem.status, problem=problem, result=None)
    assert job.result
    leaked = job.result.erasure.guard == "observed"
    return page(
        problem=None,
        result=job.result,
        picture=None if leaked else base64.b64encode(job.pictures[0]).decode(),
        has_receipt=visit.actor.horizon in (None, caller.tenant),
    )


def _unlicensed(visit: Visit) -> Actor:
    licensed = visit.desk.policies.current().licensed(visit.actor.tenant)
    return replace(visit.actor, tenant=NO_TENANT) if licensed else visit.actor
