"""Cleans a name that was typed into a cell, and interprets what follows it in brackets."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from dyme.concepts.lexicon import is_first_name, is_ordinary, is_plain, word_list
from dyme.concepts.lists.columns import column_of, kind_of
from dyme.concepts.lists.jobs import is_job
from dyme.concepts.lists.limits import BadList
from dyme.concepts.nouns import kinds_of

MAX_NAME = 300
LEGAL_FORM = (
    r"(?i:Inc|Incorporated|Corp|Corporation|Company|Ltd|Ltda|Limited|L\.?L\.?[CP]|PLC|GmbH|Pty)"
    r"|Co|CO|A[BGS]|A/S|KG|Oyj?|SAS|SARL|S\.?p\.?A|S\.?A|[BN]\.?V|K\.?K|L\.?P"
)
"""A regex for the suffix of a company's registered name, such as "Inc" or "GmbH"."""
SUFFIX = rf"(?:,|, | & )(?:{LEGAL_FORM}|[JS]r|I{{2,3}}|IV|Ph\.?D|M\.D|Esq)(?!\w)"
"""A regex for a comma and the word after it that belongs to the name, such as ", Jr"."""
AKA = (
    r"(?i:[afnp]\.?k\.?a\.?|[afnp]/k/a|d/b/a"
    r"|(?:also |better |formerly |professionally )?known as|(?:real|birth|legal|stage) name):?"
)
"""A regex for the words that introduce an alias, such as "a.k.a." or "also known as"."""
INCLUDING = (
    r"(?:including|incl\.|such as|e\.g\.)(?:,? (?:but not limited to|without limitation))?[,:]? "
)
"""A regex for the words that introduce examples."""
NICKNAME = re.compile(r"""(?<!\S)["“„«'‘]([^"“”„«»]{2,}?)["”“»'’](?!\S)|「([^「」]+)」""")
BULLET = re.compile(r"^\s*(?:[-*•–]|\d{1,6}[.)]|\(\d\d?\)|\(?(?:[a-z]|[ivx]{2,5})\))\s+")
ETC = re.compile(r"(?:etc|et al)\.?|others|more|friends|\.\.\.|…", re.IGNORECASE)
"""Matches the words that end a run of names without being one, such as "etc." or "others"."""

_NOISE = re.compile(
    r"[™®©℠\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff"
    r"\ud800-\udfff]|\((?:TM|tm|R)\)"
)
_TIDY = re.compile(r"[A-Za-z0-9]+(?: [A-Za-z0-9]+)*")
_CUE_WORDS = "and|or|including|such|estate|franchise|characters|none|null|tb[acd]"
_CUE = rf"{AKA}|{LEGAL_FORM}|(?i:{_CUE_WORDS})"
_SIMPLE = re.compile(rf"(?:(?!(?:{_CUE})\b)[A-Za-z0-9]++(?: (?!\Z)|\Z))++")
_WIDE = re.compile("[０-９Ａ-Ｚａ-ｚ（）]+")
_PLACEHOLDER = re.compile(
    r"[-–—?.]+|#?n/a|\(?none\)|null|tb[acd]|all (?:\w+ )?characters", re.IGNORECASE
)
# In "f(x)" the brackets are part of the name; scripts without spaces put none before them.
_BRACKETS = re.compile(
    r"([^()]*[^()\s](?: \([^()]+\)(?= \())?)"
    rf"(?: |(?<![ -~])|(?=\((?:from |{AKA} |[A-Z][a-z]+ [A-Z])))"
    r"\(((?:[^()]|\([^()]*\))++)\)([^()]*)"
)
_SQUARE = re.compile(r"(?<=\S )\[([^][()]+)\]")
_FROM = re.compile(r"from\s+(.+)", re.IGNORECASE)
_AKA = re.compile(
    rf"(?:{AKA}|(?i:alias(?:es)?|alter ego|secret identity):?|(?:born|n[eé]e?)(?= [^a-z]\D+$)) (.+)"
)
_QUOTED = re.compile(r'["“„«]([^"“”„«»]+)["”“»]')


@lru_cache(maxsize=1024)
def is_simple(text: str) -> bool:
    """Whether a cell is one plain ASCII name, as most are, so that parsing can be skipped."""
    return len(text) <= MAX_NAME and _SIMPLE.fullmatch(text) is not None


def clean(text: str) -> str:
    """Strip padding, ™ and invisible characters from a cell, and empty a placeholder like n/a."""
    if not text or (_TIDY.fullmatch(text) and not _PLACEHOLDER.fullmatch(text)):
        return text
    text = _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), _NOISE.sub("", text))
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return "" if _PLACEHOLDER.fullmatch(text) else text


def clean_name(text: str) -> str:
    """Clean a name's cell, and turn snake case such as "taylor_swift" into "Taylor Swift"."""
    name = _SQUARE.sub(r"(\1)", clean(text))
    if "_" in name and " " not in name:
        words = name.replace("_", " ").split()
        return " ".join(word.capitalize() if name.islower() else word for word in words)
    return name


def checked_name(name: str, place: str) -> str:
    if len(name) > MAX_NAME:
        raise BadList(
            place, f'"{name[:40]}…" is over {MAX_NAME} characters. Give each name its own row.'
        )
    return name


def unquote(text: str) -> str:
    """The text without the quotation marks that surround all of it."""
    found = _QUOTED.fullmatch(text)
    return (found and found[1].strip()) or text


def is_common(name: str) -> bool:
    """Whether a name also occurs in unrelated prompts, as "The Rock", "George" and "X" do."""
    return is_ordinary(name.lower().removeprefix("the ")) or (name.isascii() and len(name) <= 2)


def is_plain_phrase(text: str) -> bool:
    """Whether every word of a text is in the dictionary, and none is a proper noun."""
    return all(map(is_plain, text.lower().split()))


def is_full_name(text: str) -> bool:
    """Whether a text is a first name and then more names, as "Victor Stone" is."""
    first, *rest = text.lower().split() or [""]
    return bool(rest) and text.istitle() and is_first_name(first)


def is_category(text: str) -> bool:
    """Whether a text names a category, as "planet" does and "Star Wars" does not."""
    words = text.lower().split()
    sort = len(words) == 1 or column_of(words[-1]) or kind_of(words[-1]) or kinds_of(text.lower())
    return bool(sort) and is_plain_phrase(text)


def is_lower_case(text: str) -> bool:
    return text[:1].islower()


class BracketedName(NamedTuple):
    """A name with its bracketed part split off, and read as a series, members, alias or note."""

    name: str
    series: str = ""
    """The series in "Goku (from Dragon Ball)"."""
    members: tuple[str, ...] = ()
    """The three members in "DuckTales (Huey, Dewey, and Louie)"."""
    alias: str = ""
    """The other name in "Wolverine (James Howlett)"."""
    note: str = ""
    """The remark in "Mercury (planet)", which is not matched."""


def read_brackets(name: str, is_person: bool = False) -> BracketedName:
    found = _BRACKETS.fullmatch(name) if ")" in name else None
    if not found or not found[2].strip():
        return BracketedName(name)
    before, inside, after = map(str.strip, found.groups())
    if not before.endswith(")"):
        return _read(before, inside, after, is_person)
    first = read_brackets(before, is_person)  # Wolverine (James Howlett) (from X-Men)
    second = _read(first.name, inside, after, is_person)
    alias, note = (
        "; ".join(filter(None, each)) for each in zip(first[3:], second[3:], strict=True)
    )
    series, members = first.series or second.series, first.members + second.members
    return BracketedName(second.name, series, members, alias, note)


def _read(before: str, inside: str, after: str, is_person: bool) -> BracketedName:
    if quoted := NICKNAME.fullmatch(inside):  # Grogu ("Baby Yoda")
        inside = (quoted[1] or quoted[2]).strip() or inside
    if after:  # H. R. (Hans Ruedi) Giger
        return BracketedName(f"{before} {after}", alias=f"{inside} {after}")
    if source := _FROM.fullmatch(inside):
        return BracketedName(before, series=source[1])
    if other := _AKA.fullmatch(inside):
        return BracketedName(before, alias=other[1])
    if "," in (bare := re.sub(SUFFIX, lambda suffix: suffix[0].replace(",", ""), inside)):
        listed = map(str.strip, re.split(r",|\band\b|&", bare))
        members = tuple(m for m in listed if m and not ETC.fullmatch(m))
        names = (_could_be_a_name(m) and not is_job(m, is_person) for m in members)
        if len(members) > 1 and all(names):
            return BracketedName(before, members=members)
    elif _could_be_a_name(inside) and _is_other_name(before, inside, is_person):
        return BracketedName(before, alias=inside)
    return BracketedName(before, note=inside)


def _is_other_name(name: str, text: str, is_person: bool) -> bool:
    if is_full_name(text):
        return True
    if is_job(text, is_person):
        return False
    is_title = text.lower() in word_list("namesakes") or not is_category(text)
    return not is_plain_phrase(text) or (is_full_name(name) and is_title)  # Bruce Banner (Hulk)


def _could_be_a_name(text: str) -> bool:
    return text[0].isalpha() and not text[0].islower() and not text.split()[-1].islower()
