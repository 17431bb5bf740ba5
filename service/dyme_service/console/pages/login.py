"""The console's sign-in and sign-out routes, its static files, and its 404 page."""

from pathlib import Path
from typing import Annotated

from fastapi import Form, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from dyme_service.console.context import COOKIE, Anyone, redirect
from dyme_service.console.routing import console_router, sign_in_page
from dyme_service.errors import NotFound, Unauthenticated
from dyme_service.web.dependencies import KeysDep, SessionsDep, SettingsDep

STATIC = Path(__file__).parents[1] / "static"
router = console_router()


@router.get("/login")
def sign_in_form() -> Response:
    return sign_in_page(status=200)


@router.post("/login")
def sign_in(
    request: Request,
    keys: KeysDep,
    settings: SettingsDep,
    sessions: SessionsDep,
    key: Annotated[str, Form()] = "",
    then: Annotated[str, Form()] = "",
) -> Response:
    try:
        actor = keys.authenticate(key.strip())
    except Unauthenticated:
        return sign_in_page("That key is unknown or revoked. Ask an admin for a new one.", then)
    # Redirect only within the console, never to another site.
    back = then.startswith("/console/") and then != "/console/logout"
    response = RedirectResponse(then if back else "/console", 303)
    secure = (settings.public_url or str(request.url)).startswith("https:")
    token = sessions.start(actor)
    response.set_cookie(COOKIE, token, path="/console", secure=secure, httponly=True)
    return response


@router.post("/logout")
def sign_out(context: Anyone, sessions: SessionsDep) -> Response:
    sessions.end(context.request.cookies.get(COOKIE, ""))
    response = redirect("/login")
    response.delete_cookie(COOKIE, path="/console")
    return response


@router.get("/static/{name}")
async def static_file(name: str, request: Request) -> Response:
    response = await StaticFiles(directory=STATIC).get_response(name, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # Kept, and checked against its ETag.
    return response


@router.api_route("/{rest:path}", methods=["GET", "POST"])
def unknown_page(rest: str, context: Anyone) -> Response:
    if rest:
        raise NotFound("The console has no page at this address.")
    return redirect("")
