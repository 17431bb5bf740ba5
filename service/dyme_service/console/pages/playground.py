"""Try a prompt. It goes the way of any caller's, and no picture is shown unerased."""

import asyncio
import base64
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import Form, Response

from dyme_adapters.errors import DymeError
from dyme_service.api.generate import while_connected
from dyme_service.auth.actor import Actor
from dyme_service.console.context import Generator, PageContext
from dyme_service.console.routing import console_router
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.problem import Problem

NO_TENANT = ""
"""No key or licence can name it."""
router = console_router("/try")


@router.get("")
def playground_form(context: Generator, prompt: str = "") -> Response:
    return context.page("playground.html", prompt=prompt, problem=None, result=None)


@router.post("")
async def try_prompt(context: Generator, prompt: Annotated[str, Form()] = "") -> Response:
    page = partial(context.page, "playground.html", prompt=prompt)
    caller = await asyncio.to_thread(_unlicensed, context)
    params = GenerationParams(prompt)
    try:
        params.check(context.services.settings)
        job = await context.services.intake.submit(params, caller)
        job = await while_connected(context.request, context.services.tracker.wait(job))
    except DymeError as error:
        problem = Problem.of(error)
        return page(problem.status, problem=problem, result=None)
    assert job.result
    leaked = job.result.erasure.guard == "observed"
    return page(
        problem=None,
        result=job.result,
        picture=None if leaked else base64.b64encode(job.pictures[0]).decode(),
        has_receipt=context.actor.visible_tenant in (None, caller.tenant),
    )


def _unlicensed(context: PageContext) -> Actor:
    licensed = context.desk.policies.current().licensed(context.actor.tenant)
    return replace(context.actor, tenant=NO_TENANT) if licensed else context.actor
