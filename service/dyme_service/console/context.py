"""Who is asking for a page, whether they may, and the frame that every page is shown in."""

import hmac
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.security.utils import get_authorization_scheme_param

from dyme_service.auth.actor import GENERATORS, OFFICERS, READERS, ROLES, Actor, Role
from dyme_service.auth.sessions import form_token
from dyme_service.console.rendering import render
from dyme_service.errors import Forbidden, Unauthenticated
from dyme_service.settings import GuardMode
from dyme_service.web.dependencies import (
    HealthDep,
    KeysDep,
    RegistryDep,
    ReviewsDep,
    SessionsDep,
    SettingsDep,
)

F = TypeVar("F")
COOKIE = "dyme_session"
MOST_COUNTED = 100
"""The most open reviews that the badge counts."""


@dataclass(frozen=True)
class PageContext:
    """One signed-in request for a page."""

    request: Request
    actor: Actor
    form_token: str
    """The token that its forms must carry. Empty for a bearer key: no browser sends one unasked."""
    unjudged: bool
    guard: GuardMode
    open_reviews: int
    undescribed: str | None
    """Why descriptions are not being matched, if they are not."""
    picture_warnings: list[str]
    checks_only: bool

    @property
    def reads(self) -> bool:
        return self.actor.role in READERS

    @property
    def acts(self) -> bool:
        return self.actor.role in OFFICERS

    @property
    def generates(self) -> bool:
        return self.actor.role in GENERATORS

    @property
    def done(self) -> str:
        """What the form which led here did, as a key of the wording's messages."""
        return self.request.query_params.get("done", "")

    def link(self, **changes: object) -> str:
        """A link to this page, from its first row, with some of its query changed."""
        query = {
            **self.request.query_params,
            "page": None,
            "done": None,
            "outdated": None,
            **changes,
        }
        return "?" + urlencode({name: value for name, value in query.items() if value})

    def prefilled(self, form: F) -> F:
        """A form with the fields that the query gives, as a link or a sign-in leaves them."""
        query = self.request.query_params
        return type(form)(**{name: query.get(name, value) for name, value in vars(form).items()})

    def page(self, template: str, status: int = 200, /, **facts: Any) -> HTMLResponse:
        return HTMLResponse(render(template, context=self, **facts), status)


def go(path: str, **query: object) -> RedirectResponse:
    """Redirect to a console page after a form, so that reloading does not send it again."""
    return RedirectResponse(f"/console{path}" + (f"?{urlencode(query)}" if query else ""), 303)


def same_site(request: Request, settings: SettingsDep) -> None:
    """Refuse a form from another site. Over plain HTTP a browser gives only its origin."""
    if request.method == "GET":
        return
    if site := request.headers.get("sec-fetch-site"):
        foreign = site not in ("same-origin", "none")
    else:
        own = (request.url.netloc, urlsplit(settings.public_url or "//-").netloc)
        origin = request.headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2] not in own
    if foreign:
        raise Forbidden("This form was sent by another site, so nothing was done.")


def _context(
    request: Request,
    keys: KeysDep,
    sessions: SessionsDep,
    reviews: ReviewsDep,
    registry: RegistryDep,
    health: HealthDep,
    settings: SettingsDep,
) -> PageContext:
    scheme, key = get_authorization_scheme_param(request.headers.get("authorization"))
    if scheme.lower() == "bearer":
        actor, token = keys.authenticate(key), ""
    elif cookie := request.cookies.get(COOKIE):
        actor, token = sessions.actor(cookie), form_token(cookie)
    else:
        raise Unauthenticated("")
    waiting = reviews.newest("open", MOST_COUNTED) if actor.role in READERS else ()
    request.state.context = PageContext(
        request,
        actor,
        token,
        registry.unjudged(),
        registry.guard(),
        len(waiting),
        health.descriptions_warning(),
        health.picture_warnings(),
        settings.checks_only,
    )
    return request.state.context


def _for(roles: tuple[Role, ...]) -> Any:
    def authorize(
        context: Annotated[PageContext, Depends(_context)], csrf: Annotated[str, Form()] = ""
    ) -> PageContext:
        context.actor.require(roles)
        needs_token = context.request.method != "GET" and context.form_token
        if needs_token and not hmac.compare_digest(csrf.encode(), context.form_token.encode()):
            raise Forbidden("This form is out of date, so nothing was done. Send it again.")
        return context

    return Depends(authorize)


Anyone = Annotated[PageContext, _for(ROLES)]
Generator = Annotated[PageContext, _for(GENERATORS)]
Auditor = Annotated[PageContext, _for(READERS)]
Officer = Annotated[PageContext, _for(OFFICERS)]
