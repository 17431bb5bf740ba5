"""The way back to a form that was not accepted, with what had been typed in it."""

import re
from urllib.parse import parse_qsl, urlencode

from fastapi import Request

SECRET = ("csrf", "key")
MOST_TYPED = 4000
"""The longest field that is carried in an address."""
_PAGE = re.compile(r"https?://[^/]+(/console(?:/[^?]*)?)(?:\?(.*))?")


async def note_what_was_typed(request: Request) -> None:
    if request.method == "POST":
        request.state.typed = {
            name: text
            for name, text in (await request.form()).items()
            if isinstance(text, str) and name not in SECRET and 0 < len(text) <= MOST_TYPED
        }


def way_back(request: Request) -> str:
    """The page that was asked for, or the page that sent a form, with the form as its query."""
    if request.method == "GET":
        return f"{request.url.path}?{request.url.query}".removesuffix("?")
    sender = _PAGE.fullmatch(request.headers.get("referer", ""))
    section = "/".join(request.url.path.split("/")[:3])
    path, asked = sender.groups("") if sender else (section, "")
    query = dict(parse_qsl(asked)) | getattr(request.state, "typed", {})
    query.pop("done", None)
    return f"{path}?{urlencode(query)}".removesuffix("?")
