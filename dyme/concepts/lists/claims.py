"""Reads a cell that claims all of a series in place of naming a character: "all Pokémon"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dyme.concepts.concept import slug
from dyme.concepts.lists.names import INCLUDING, clean, is_plain_phrase

_WHICH = (
    r"(?:(?:the|its|our|of|other|related|associated|main|major|named|original|fictional|protected"
    r"|copyrighted) )*"
)
_ALL = rf"(?:(?:any and |each and )?(?:all|every|any)|various) {_WHICH}"
_CAST = r"(?:characters?|creatures|species)(?:(?:,| and| &) (?-i:[a-z ,&]+?))?"
_TITLE, _WORKS = r"(?P<title>.+?)", r"(?: franchise| series| universe)"
_FORMS = (
    r"all|any|\*|various|everything|everyone|(?:the )?(?:entire|whole) (?:franchise|series|cast)",
    rf"{_ALL}{_CAST}(?: thereof| therein)?",
    rf"{_ALL}{_CAST} (?:appearing )?(?:from|of|in) (?-i:the )?{_TITLE}{_WORKS}?",
    rf"{_TITLE}(?: \(|: | [-–—] |, ){_ALL}{_CAST}\)?",
    rf"{_ALL}{_TITLE} {_CAST}",
    r"all (?P<title>(?P<unsure>(?:(?! and | or )[^,&/(\[])+?))",
)
_CLAIMS = [re.compile(rf"\(?(?:{form})\)?[.,]?", re.IGNORECASE) for form in _FORMS]
_INCLUDING = re.compile(f"[ (]{INCLUDING}", re.IGNORECASE)
_CUE = re.compile(r"\b(?:all|any|every|various|entire|whole)|\*", re.IGNORECASE)
MAX_CLAIM = 150
"""The most characters in a claim, before the names that it includes."""


class Claim(NamedTuple):
    """A claim on all of a series."""

    title: str
    """The series, or "" if the cells to the left already give it."""
    named: str
    """The names after "including", as they were typed."""


def read_claim(cell: str, above: Sequence[str]) -> Claim | None:
    """Read the last name's cell of a row as a claim. "All Might" is not one."""
    if not _CUE.search(cell[:MAX_CLAIM]):
        return None
    head, *rest = map(str.strip, _INCLUDING.split(cell, maxsplit=1))
    if len(head) > MAX_CLAIM or re.search(r"[;|\n]", head):
        return None
    found = next(filter(None, (form.fullmatch(" ".join(head.split())) for form in _CLAIMS)), None)
    if not found:
        return None
    parts, named = found.groupdict(""), "".join(rest)
    title = clean(parts.get("title", ""))
    if named.count(")") > named.count("("):
        named = named.rpartition(")")[0]
    if slug(title).removesuffix("s") in {slug(clean(each)).removesuffix("s") for each in above}:
        return Claim("", named)
    return None if parts.get("unsure") and is_plain_phrase(title) else Claim(title, named)
