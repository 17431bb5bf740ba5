"""Splits a cell that holds several names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dyme.concepts.lexicon import is_ordinary, is_plain
from dyme.concepts.lists.names import (
    AKA,
    BULLET,
    ETC,
    INCLUDING,
    SUFFIX,
    clean_name,
    is_common,
    is_lower_case,
    is_simple,
    unquote,
)
from dyme.errors import quoted

# Nothing is split inside brackets or quotation marks, in "10,000", or before "Inc." or "Jr.".
_ENCLOSED = r'\([^()]*\)|\[[^][]*\]|"[^"\n]*"|“[^“”]*”'
_SEPARATOR = re.compile(rf"{_ENCLOSED}|\n(?=\()|(?P<cut>[|;；｜、\n\r\v\u2028]|\s/\s)")
_JOINER = re.compile(
    rf"{_ENCLOSED}|{SUFFIX}|\d[,/]\d| A/S\b|</|,? {AKA} "
    r"|(?P<cut>, ?(?:and|or|&) |[,，،/／＆]| (?:[aA]nd|AND|or|&|\+) )"
)
_LEAD_IN = re.compile(rf"^(?:all (?:\w+ )?characters,? )?{INCLUDING}", re.IGNORECASE)
_DANGLING = re.compile(r"^(?:and|or)(?: (?=[A-Z(])|$)|,(?: and| or)?$")
"""Matches what a sentence leaves on a name when it is cut into lines: "Nala, and", "and Zazu"."""
_SURNAME_FIRST = re.compile(
    r"(?:(?:v[ao]n|d[aei]|de[lr]|l[ae]) )*[^ ,]+, [^ ,]+(?: \w\.)*", re.IGNORECASE
)


class JoinedNames(NamedTuple):
    """The names found in a text that is joined by commas, slashes or "and"."""

    names: tuple[str, ...]
    """The text's parts, and also the whole if that may be one name: "Calvin and Hobbes"."""
    vague: tuple[str, ...] = ()
    """Parts that are too common to match alone, such as "Cow" in "Cow and Chicken"."""
    is_ambiguous: bool = False


def separated(cell: str) -> list[str]:
    """Split a cell at semicolons, bars, line breaks and spaced slashes, and clean each part."""
    if not cell:
        return []
    if is_simple(cell):
        return [cell]
    texts = _split(_SEPARATOR, _LEAD_IN.sub("", cell))[0]
    names = (BULLET.sub("", _DANGLING.sub("", text.strip())) for text in texts)
    return list(filter(None, map(clean_name, names)))


def read_joined(text: str, *, in_group: bool = False, is_person: bool = False) -> JoinedNames:
    """Split a cleaned text at its commas, slashes and "and", keeping it whole where in doubt.

    `in_group` says that it is listed under a series or brand, where a pair is seldom a title.
    """
    if (bare := unquote(text)) != text:
        return JoinedNames((bare,))
    texts, cuts = _split(_JOINER, text)
    if not cuts:
        return JoinedNames((text,))
    names = (unquote(name) for name in map(clean_name, texts) if not ETC.fullmatch(name))
    parts = tuple(dict.fromkeys(filter(None, names)))
    if not parts:
        return JoinedNames((text,))
    by_and = cuts[0][0] in " ＆"
    if len(parts) > 2 or (
        len(parts) == 2 and not _may_be_one(text, parts, by_and, in_group, is_person)
    ):
        return JoinedNames(parts, is_ambiguous=True)
    first, last = parts[0], parts[-1]
    is_title = by_and and first.startswith("The ") and not last.lower().startswith("the ")
    if is_title or (is_person and _SURNAME_FIRST.fullmatch(text)):
        return JoinedNames((text,), is_ambiguous=True)
    if by_and and _is_given_name(first) and " " in last and not is_plain(last.lower().split()[0]):
        shared = f"{first} {last.rpartition(' ')[2]}"  # Fred and George Weasley
        return JoinedNames((text, shared, last), is_ambiguous=True)
    vague = tuple(
        part
        for part in parts
        if (is_common(part.rstrip(".")) and not (by_and and _is_given_name(part)))
        or (is_lower_case(part.removeprefix("the ")) and not is_lower_case(text))
    )
    return JoinedNames((text, *(p for p in parts if p not in vague)), vague, is_ambiguous=True)


def _may_be_one(
    text: str, pair: Sequence[str], by_and: bool, in_group: bool, is_person: bool
) -> bool:
    """Whether a text of two parts is as likely to be one name as two."""
    if is_lower_case(pair[1]) and not is_lower_case(text):  # Tyler, the Creator
        return True
    if min(map(len, pair)) <= (2 if "/" in text else 1):  # AC/DC
        return True
    if pair[0] in ("Mr", "Mr.", "Dr", "Dr."):  # Mr. & Mrs. Potato Head
        return True
    if by_and:  # Calvin and Hobbes; Tom and Jerry
        return not in_group or all(map(_is_given_name, pair))
    return bool(_SURNAME_FIRST.fullmatch(text)) and (  # Swift, Taylor
        is_person or (not in_group and _is_given_name(pair[1]))
    )


def explain_split(names: Sequence[str]) -> str:
    """Word the warning that says how a cell was split, and how to get the other reading."""
    if len(names) == 1:
        return f"{quoted(names)} is read as one name. If it is several, put ; between them."
    return (
        f"the cell is read as {len(names)} names: {quoted(names)}. If it is one name, put it in "
        "quotation marks."
    )


def _split(pattern: re.Pattern[str], text: str) -> tuple[list[str], list[str]]:
    """Split a text where the pattern's `cut` group matches. Return the parts and the separators."""
    texts, cuts, start = [], [], 0
    for found in pattern.finditer(text):
        if found["cut"]:
            texts.append(text[start : found.start()])
            cuts.append(found["cut"])
            start = found.end()
    return [*texts, text[start:]], cuts


def _is_given_name(text: str) -> bool:
    return is_ordinary(text.lower()) and not is_plain(text.lower())
