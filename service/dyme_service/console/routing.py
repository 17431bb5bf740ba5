"""The router for console pages, which adds security headers and shows errors as HTML pages."""

import re
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from dyme_adapters.errors import DymeError
from dyme_service.console.context import same_site
from dyme_service.console.rendering import render
from dyme_service.fields import MAX_LABEL_CHARS
from dyme_service.jobs.problem import Problem

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; "
        "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
SECRET_FIELDS = ("csrf", "key")
MAX_CARRIED_CHARS = 4000
"""The longest form field that is put in a URL, to be filled in again after signing in."""
_CONSOLE_URL = re.compile(r"https?://[^/]+(/console(?:/[^?]*)?)(?:\?(.*))?")


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                response = await handle(request)
            except DymeError as error:
                response = _refusal(request, Problem.of(error))
            except HTTPException as error:
                response = _refusal(request, Problem(error.status_code, "", error.detail))
            except RequestValidationError as error:
                first = error.errors()[0]
                message = f"{first['loc'][-1]}: {first['msg']}. Go back and correct it."
                response = _refusal(request, Problem(400, "", message))
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer


def console_router(prefix: str = "") -> APIRouter:
    return APIRouter(
        prefix=f"/console{prefix}",
        route_class=PageRoute,
        dependencies=[Depends(same_site), Depends(_remember_fields)],
        include_in_schema=False,
    )


def sign_in_page(message: str = "", then: str = "", status: int = 401) -> HTMLResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return HTMLResponse(render("sign_in.html", message=message, then=then), status, headers)


def _refusal(request: Request, problem: Problem) -> HTMLResponse:
    if problem.status == 401:
        return sign_in_page(problem.message, then=_return_url(request))
    context = getattr(request.state, "context", None)
    form = _return_url(request) if request.method == "POST" else None
    page = render("refusal.html", context=context, problem=problem, form=form)
    return HTMLResponse(page, problem.status)


async def _remember_fields(request: Request) -> None:
    """Keep a posted form's fields, so that an error page can link back to the filled form.

    A file cannot be carried in a URL, so its name is kept, as `lost_` and the field's name.
    """
    if request.method != "POST":
        return
    request.state.typed = typed = {}
    for name, value in (await request.form()).multi_items():
        if not isinstance(value, str):
            if value.filename:
                typed[f"lost_{name}"] = value.filename[-MAX_LABEL_CHARS:]
        elif name not in SECRET_FIELDS and len(value) <= MAX_CARRIED_CHARS:
            typed[name] = value


async def _mark_download(request: Request) -> None:
    request.state.download = True


DOWNLOAD = [Depends(_mark_download)]
"""The dependencies of a route that sends a file. Signing in returns to the page that links it."""


def _return_url(request: Request) -> str:
    """Return the URL to go back to after an error or a sign-in, with any form as its query."""
    sender = _CONSOLE_URL.fullmatch(request.headers.get("referer", ""))
    download = sender and getattr(request.state, "download", False)
    if request.method == "GET" and not download:
        return f"{request.url.path}?{request.url.query}".removesuffix("?")
    section = "/".join(request.url.path.split("/")[:3])
    path, asked = sender.groups("") if sender else (section, "")
    query = dict(parse_qsl(asked)) | getattr(request.state, "typed", {})
    query.pop("done", None)
    if download:
        query["done"] = "not_downloaded"
    return f"{path}?{urlencode(query)}".removesuffix("?")
