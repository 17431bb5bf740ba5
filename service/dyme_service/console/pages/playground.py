"""The page for trying a prompt, as a caller with no licence. It shows no unerased picture."""

import asyncio
import base64
from functools import partial
from typing import Annotated

from fastapi import Form, Response

from dyme_adapters.errors import DymeError
from dyme_service.console.context import Generator
from dyme_service.console.routing import console_router
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.problem import Problem
from dyme_service.web.dependencies import IntakeDep, LicencesDep, TrackerDep
from dyme_service.web.responses import while_connected

router = console_router("/try")


@router.get("")
def playground_form(context: Generator, prompt: str = "") -> Response:
    return context.page("playground.html", prompt=prompt, problem=None, result=None)


@router.post("")
async def try_prompt(
    context: Generator,
    licences: LicencesDep,
    intake: IntakeDep,
    tracker: TrackerDep,
    prompt: Annotated[str, Form()] = "",
) -> Response:
    page = partial(context.page, "playground.html", prompt=prompt)
    caller = await asyncio.to_thread(licences.unlicensed, context.actor)
    try:
        job = await intake.submit(GenerationParams(prompt), caller)
        job = await while_connected(context.request, tracker.wait(job))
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
