"""The client of an upstream: a server with OpenAI's image routes, which may bill each picture."""

import asyncio
import base64
import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress

import httpx
from pydantic import BaseModel, Field

from dyme.errors import UnsafeOutput
from dyme_adapters.errors import DymeError
from dyme_service.errors import Invalid, UpstreamBusy, UpstreamFailed, UpstreamTimeout
from dyme_service.settings import Settings

Fields = Mapping[str, str | int | float]
Files = Mapping[str, bytes]
OPTIONAL = ("seed", "response_format", "mask_image")
"""What dyme sends unasked. If an error names one, the request is made again without it."""
UNKNOWN = re.compile("unknown|unrecogni|unexpected|unsupported|not supported|extra", re.I)
"""An error that rejects a field itself, and not one caller's value, so that it is remembered."""
RETRY_SECONDS, LONGEST_WAIT = (0.5, 2.0), 20
"""The wait before each retry, and the longest Retry-After that is waited for in its place."""
MODERATION = {
    "moderation_blocked",
    "content_policy_violation",
    "content_filter",
    # Those of another dyme:
    "unsafe_output",
    "concept_blocked",
    "concept_refused",
    "input_blocked",
    "output_blocked",
}
"""The error codes with which an upstream refuses a prompt or a picture by its own rules."""


class _Image(BaseModel):
    b64_json: str | None = None
    url: str | None = None


class _Images(BaseModel):
    data: list[_Image] = Field(min_length=1)


class _Error(BaseModel):
    message: str
    code: str | int | None = None
    param: str | None = None


class Upstream:
    """Asks for one picture at a time. The key goes only to the upstream's own origin."""

    def __init__(self, settings: Settings) -> None:
        # A redirect could lead to any host, and `_calling` limits the time of a whole call.
        limits = httpx.Limits(max_connections=None)
        self._client = httpx.AsyncClient(follow_redirects=False, timeout=None, limits=limits)
        self._settings = settings
        base = httpx.URL(str(settings.upstream))
        self._base = base.copy_with(path=f"{base.path.rstrip('/')}/")
        self._key = (settings.upstream_key or "").strip()
        self._hosts = set(settings.upstream_hosts.lower().replace(",", " ").split())
        self._unknown: set[str] = set()
        """The fields of OPTIONAL that this upstream does not take."""

    async def picture(self, fields: Fields, files: Files) -> tuple[bytes, set[str]]:
        """Give the file of a generation or, with `files`, an edit, and the fields left out."""
        async with self._calling():
            body, omitted = await self._images(fields, files)
            return await self._file(body), omitted

    async def models(self) -> list[str]:
        """Ask for the names of its models, which costs nothing."""
        async with self._calling():
            reply, body = await self._send(self._client.build_request("GET", self._url("models")))
        if not reply.is_success:
            raise self._refusal(reply.status_code, _error_in(body))
        with suppress(ValueError, TypeError, KeyError):
            return [model["id"] for model in json.loads(body)["data"]]
        raise self._failure("gave no list of models", repr(body[:200]))

    async def aclose(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[None]:
        seconds = self._settings.upstream_seconds
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise UpstreamTimeout(f"The upstream did not answer in {seconds:g} s.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._failure("could not be reached, or broke off", repr(error)) from None

    async def _images(self, fields: Fields, files: Files) -> tuple[bytes, set[str]]:
        """Post until the reply is a success, or a failure that another try could not mend."""
        waits, omitted, unknown = iter(RETRY_SECONDS), set(self._unknown), set[str]()
        while True:
            try:
                reply, body = await self._send(self._request(fields, files, omitted))
            except httpx.ConnectError:
                if (wait := next(waits, None)) is None:
                    raise
            else:
                if reply.is_success:
                    self._unknown |= unknown
                    return body, omitted
                error, status = _error_in(body), reply.status_code
                if status in (400, 422) and (field := _blamed(error, {*fields, *files} - omitted)):
                    omitted.add(field)
                    if UNKNOWN.search(f"{error.code} {error.message}"):
                        unknown.add(field)
                    continue
                wait = next(waits, None) if _is_busy(status, error) else None
                if wait is None or (wait := max(wait, _retry_after(reply))) > LONGEST_WAIT:
                    raise self._refusal(status, error)
            await asyncio.sleep(wait)

    def _request(self, fields: Fields, files: Files, omitted: set[str]) -> httpx.Request:
        fields = {name: value for name, value in fields.items() if name not in omitted}
        if not files:
            return self._client.build_request("POST", self._url("images/generations"), json=fields)
        parts = {
            n: (f"{n}.png", file, "image/png") for n, file in files.items() if n not in omitted
        }
        return self._client.build_request(
            "POST", self._url("images/edits"), data=fields, files=parts
        )

    def _url(self, route: str) -> httpx.URL:
        return self._base.copy_with(path=self._base.path + route)

    async def _file(self, body: bytes) -> bytes:
        """The picture in a reply, which holds it in base64 or links to it."""
        try:
            image = _Images.model_validate_json(body).data[0]
            text = image.b64_json or image.url or ""
            if image.b64_json or text.startswith("data:") or not text:
                return base64.b64decode(text.rpartition(",")[2])
        except ValueError:
            raise self._failure("gave no picture", repr(body[:200])) from None
        link = self._base.join(text)
        allowed = self._is_own(link) or {link.host, link.netloc.decode()} & self._hosts
        if not allowed:
            cause = f"To allow it, add {link.netloc.decode()} to --upstream-hosts."
            raise self._failure("linked to a host that is not allowed", cause)
        reply, file = await self._send(self._client.build_request("GET", link))
        if not reply.is_success:
            raise self._failure("linked to no picture", f"HTTP {reply.status_code}")
        return file

    async def _send(self, request: httpx.Request) -> tuple[httpx.Response, bytes]:
        """Give a reply and its body, which is read only as far as a picture's size."""
        if self._key and self._is_own(request.url):
            request.headers["Authorization"] = f"Bearer {self._key}"
        body, most = bytearray(), 2 * self._settings.max_picture_bytes
        async with aclosing(await self._client.send(request, stream=True)) as reply:
            async for chunk in reply.aiter_bytes():
                body += chunk
                if len(body) > most:
                    raise self._failure("sent too much", "It is past --max-picture-bytes.")
        return reply, bytes(body)

    def _is_own(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self._base.scheme, self._base.netloc)

    def _refusal(self, status: int, error: _Error) -> DymeError:
        """What the caller is told. Only a fault in their request is quoted to them."""
        if error.code in MODERATION:
            return UnsafeOutput("The upstream's own moderation refused it. Reword the prompt.")
        if status in (400, 413, 422):
            return Invalid(error.param, f"The upstream refused it: {self._keyless(error.message)}")
        if _is_busy(status, error):
            return UpstreamBusy("The upstream is busy, or at its rate limit. Try again later.")
        return self._failure(f"answered with status {status}", error.message)

    def _failure(self, what: str, cause: str) -> UpstreamFailed:
        return UpstreamFailed(f"The upstream {what}.", self._keyless(cause))

    def _keyless(self, text: str) -> str:
        return (text.replace(self._key, "…") if self._key else text)[:500]


def _error_in(body: bytes) -> _Error:
    """Read OpenAI's error object. Another server's error, such as FastAPI's, is kept as text."""
    with suppress(ValueError, TypeError, KeyError):
        return _Error.model_validate(json.loads(body)["error"])
    return _Error(message=body[:2000].decode(errors="replace"))


def _blamed(error: _Error, sent: set[str]) -> str | None:
    """The optional field that an error is about, if it is about one."""
    about = error.param or ("" if error.code in MODERATION else error.message)
    return next((field for field in OPTIONAL if field in sent and field in about), None)


def _is_busy(status: int, error: _Error) -> bool:
    """Whether nothing was drawn, so that asking again may help and cannot be billed twice."""
    return status in (429, 503) and error.code != "insufficient_quota"


def _retry_after(reply: httpx.Response) -> float:
    with suppress(ValueError):
        return float(reply.headers.get("retry-after", 0))
    return 0
