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
TOO_SLOW = "The request's body came too slowly. Send it again."
MIN_BYTES_PER_SECOND = 4096
"""The bytes a second that a body must keep up."""
MAX_DRAINED_BYTES = 256 << 20
"""The largest refused body that is read to its end. A browser shows no reply before that."""


@dataclass(frozen=True)
class AcceptsFiles:
    """A route's decorator, which gives its body room for files beyond `max_body_bytes`."""

    lists: int = 0
    pictures: int = 0
    """How many pictures of the largest size fit, even in base64."""

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["allowance"] = self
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
        declared = int(Headers(scope=scope).get("content-length", 0))
        received, complete = 0, False
        seconds_left = self._settings.body_seconds  # Waiting spends them, and bytes earn them back.

        async def receive_within_limits() -> Message:
            nonlocal received, complete, seconds_left
            if complete:  # Only a disconnection can follow, however late.
                return await receive()
            # A body is first read after routing, so its endpoint is known.
            allowance = getattr(scope.get("endpoint"), "allowance", AcceptsFiles())
            allowance.check(declared, self._settings)
            began = time.monotonic()
            try:
                message = await asyncio.wait_for(receive(), seconds_left)
            except TimeoutError:
                seconds_left = 0
                raise HTTPException(408, TOO_SLOW) from None
            size = len(message.get("body", b""))
            seconds_left += size / MIN_BYTES_PER_SECOND - (time.monotonic() - began)
            seconds_left = min(seconds_left, self._settings.body_seconds)
            received, complete = received + size, not message.get("more_body")
            allowance.check(received, self._settings)
            return message

        async def send_or_close(message: Message) -> None:
            abandoned = seconds_left <= 0 or declared > MAX_DRAINED_BYTES
            if message["type"] == "http.response.start" and abandoned:
                MutableHeaders(scope=message)["connection"] = "close"
            await send(message)

        await self._app(scope, receive_within_limits, send_or_close)
