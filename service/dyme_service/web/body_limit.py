"""The limits on a request's body: its size, which depends on its route, and its pace."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dyme_service.settings import Settings

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
SLOWEST = 4096
"""The bytes a second that a body must keep up."""
MOST_DISCARDED = 256 << 20
"""The largest refused body that is read to its end. A browser shows no reply before that."""


@dataclass(frozen=True)
class Carries:
    """A route's decorator, which gives its body room for files beyond `max_body_bytes`."""

    lists: int = 0
    pictures: int = 0
    """How many pictures of the largest size fit, even in base64."""

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["carries"] = self
        return endpoint

    def check(self, size: int, settings: Settings) -> None:
        files = self.lists * settings.max_list_bytes
        files += self.pictures * settings.max_picture_bytes * 4 // 3
        if size > (limit := settings.max_body_bytes + files):
            problem = f"The request is over {limit:,} bytes."
            if self.lists:
                problem += f" Split it: a list may have {settings.max_list_bytes:,}."
            if self.pictures:
                problem += f" A picture may have {settings.max_picture_bytes:,}."
            raise HTTPException(413, problem)


class BodyLimit:
    """Refuses a body as soon as it declares too much, sends too much, or falls behind."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = _Body(scope, receive, self._settings)

        async def send_or_close(message: Message) -> None:
            if message["type"] == "http.response.start" and body.abandoned:
                MutableHeaders(scope=message)["connection"] = "close"
            await send(message)

        await self._app(scope, body.receive, send_or_close)


class _Body:
    """One request's body as it arrives. It is first read after routing, so its route is known."""

    def __init__(self, scope: Scope, receive: Receive, settings: Settings) -> None:
        self._scope, self._receive, self._settings = scope, receive, settings
        self._declared = int(Headers(scope=scope).get("content-length", 0))
        self._received, self._whole = 0, False
        self._patience = settings.body_seconds
        """The seconds left to wait. Waiting spends them, and bytes earn them back."""

    @property
    def abandoned(self) -> bool:
        """Whether what is left of it is not worth reading, so that the connection must end."""
        return self._patience <= 0 or self._declared > MOST_DISCARDED

    async def receive(self) -> Message:
        if self._whole:  # Only a disconnection can follow, however late.
            return await self._receive()
        carries = getattr(self._scope.get("endpoint"), "carries", Carries())
        carries.check(self._declared, self._settings)
        began = time.monotonic()
        try:
            message = await asyncio.wait_for(self._receive(), self._patience)
        except TimeoutError:
            self._patience = 0
            raise HTTPException(408, "The request's body came too slowly. Send it again.") from None
        size = len(message.get("body", b""))
        left = self._patience - (time.monotonic() - began) + size / SLOWEST
        self._patience = min(left, self._settings.body_seconds)
        self._received, self._whole = self._received + size, not message.get("more_body")
        carries.check(self._received, self._settings)
        return message
