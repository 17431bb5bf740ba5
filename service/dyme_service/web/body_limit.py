"""Middleware that limits a request body's size, by route, and how slowly it may arrive."""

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
"""A request body that falls `--body-seconds` behind this upload rate is refused with a 408."""
MAX_DRAINED_BYTES = 256 << 20
"""The largest refused body that is still read to its end, so that a browser shows the error."""


@dataclass(frozen=True)
class AcceptsFiles:
    """A route decorator that raises the body's size limit, to fit uploaded lists and pictures."""

    lists: int = 0
    pictures: int = 0
    """The number of pictures of the maximum size that the body may hold, even in base64."""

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
    """Refuses a request body that is too large with a 413, and one that is too slow with a 408."""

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
