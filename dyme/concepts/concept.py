"""A protected concept, and the id that follows from its place in the hierarchy."""

import hashlib
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, TypeVar, get_args

from anyascii import anyascii

Kind = Literal["character", "object", "style", "person"]
Match = Literal["context", "named", "always"]
Action = Literal["erase", "refuse"]
KINDS: tuple[Kind, ...] = get_args(Kind)
MATCHES: tuple[Match, ...] = get_args(Match)
"""The values of `match`: only beside a related name, wherever named, or on every prompt."""

_T = TypeVar("_T")
_LATIN_ACCENTS = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_PUNCTUATION = re.compile(r"""[\s\-_.,:;!?'"()\[\]/‐-―‘-„]+""")
_PLAIN_NAME = re.compile(r"[A-Za-z0-9]+(?: [A-Za-z0-9]+)*")
_PLAIN = re.compile(r"[a-z0-9-]{1,64}")


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """Turn a name into one component of a concept id, ignoring case, accents and punctuation.

    Where ASCII would lose anything else (another script, a symbol), a digest is appended.
    """
    if _PLAIN_NAME.fullmatch(name) and len(name) <= 64:
        return name.lower().replace(" ", "-")
    folded = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", name).casefold())
    words = _PUNCTUATION.sub("-", folded).strip("-")
    if _PLAIN.fullmatch(words):
        return words
    readable = "-".join(re.findall(r"[a-z0-9]+", anyascii(words).lower()))[:48]
    digest = hashlib.sha256((words or folded).encode(errors="replace")).hexdigest()[:10]
    return f"{readable}~{digest}"


@dataclass(frozen=True, slots=True)
class Reference:
    """One of a claimant's pictures of a concept: its file's name and SHA-256."""

    name: str
    digest: str


@dataclass(frozen=True, slots=True)
class Concept:
    """A protected brand, series or character: `Concept(("Disney", "The Lion King", "Simba"))`."""

    path: tuple[str, ...]
    """The names from the top of the hierarchy down to this concept's own."""
    aliases: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()
    substitute: str = ""
    """What to draw instead: a phrase, "absence", "similar", or empty for the default."""
    kind: Kind = "character"
    match: Match = "named"
    exceptions: tuple[str, ...] = ()
    """Phrases inside which the concept's names do not match, such as "on the rock"."""
    context_aliases: tuple[str, ...] = ()
    """The subset of `aliases` that match only beside the name of a related concept."""
    pictures: tuple[Reference, ...] = ()
    action: Action = "erase"
    """Whether a request for the concept is erased or refused. Descendants inherit `refuse`."""
    whole: bool = False
    """Whether it is a series or brand that its list gives no members."""
    id: str = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", "/".join(map(slug, self.path)))

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def parent(self) -> str:
        """The id of the parent concept, or an empty string for a top-level one."""
        return self.id.rpartition("/")[0]

    @property
    def has_given_substitute(self) -> bool:
        """Whether `substitute` is text to draw instead, and not empty, "absence" or "similar"."""
        return self.substitute.lower() not in ("", "absence", "similar")

    def at(self, path: tuple[str, ...]) -> "Concept":
        """Copy this concept to another path. It is much faster than `dataclasses.replace`."""
        return Concept(path, *_details(self))

    def record(self) -> dict[str, Any]:
        """The concept as JSON, without the fields that are at their default."""
        record = {
            name: list(value) if isinstance(value, tuple) else value
            for name, default in _DEFAULTS.items()
            if (value := getattr(self, name)) != default
        }
        return record | {"pictures": [*map(asdict, self.pictures)]} if self.pictures else record

    def listing(self) -> dict[str, Any]:
        """The concept as a JSON list gives it, with its pictures by file name."""
        names = [picture.name for picture in self.pictures]
        return self.record() | ({"pictures": names} if names else {})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Concept":
        given: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in record.items()
        }
        given["pictures"] = tuple(Reference(**each) for each in given.get("pictures", ()))
        return cls(**given)


_DEFAULTS = {f.name: f.default for f in fields(Concept) if f.init}
_details = attrgetter(*[*_DEFAULTS][1:])


def upwards(id: str) -> Iterator[str]:
    """Yield a concept's id and then its ancestors' ids: "a/b/c", "a/b", "a"."""
    while id:
        yield id
        id = id.rpartition("/")[0]


def is_within(id: str, nodes: Container[str]) -> bool:
    """Whether the concept `id`, or one of its ancestors, is among the ids `nodes`."""
    return any(each in nodes for each in upwards(id))


def unite(oldest_first: Sequence[Concept]) -> Concept:
    """Merge several listings of one concept, keeping all their names, exceptions and pictures.

    The strictest match and action, and the newest substitute, apply. An alias needs context only
    if every listing that has it says so.
    """
    first, *newer = oldest_first
    if not newer:
        return first
    names = _unique((c.name, *c.aliases) for c in oldest_first)
    aliases = tuple(name for name in names if name.lower() != first.name.lower())
    anywhere = {
        name.lower()
        for c in oldest_first
        for name in {c.name, *c.aliases}.difference(c.context_aliases)
    }
    return replace(
        first,
        aliases=aliases,
        descriptions=_unique(c.descriptions for c in oldest_first),
        substitute=next((c.substitute for c in reversed(newer) if c.substitute), first.substitute),
        kind=next((c.kind for c in reversed(newer) if c.kind != "character"), first.kind),
        match=max((c.match for c in oldest_first), key=MATCHES.index),
        exceptions=_unique(c.exceptions for c in oldest_first),
        context_aliases=tuple(alias for alias in aliases if alias.lower() not in anywhere),
        pictures=_unique(c.pictures for c in oldest_first),
        action="refuse" if any(c.action == "refuse" for c in oldest_first) else "erase",
        whole=any(c.whole for c in oldest_first),
    )


def unite_notices(oldest_first: Sequence[Concept]) -> Concept:
    """Merge a concept's listings from several notices. An exception must be in all of them."""
    united = unite(oldest_first)
    if not united.exceptions or len(oldest_first) == 1:
        return united
    agreed = set.intersection(*({phrase.lower() for phrase in c.exceptions} for c in oldest_first))
    kept = tuple(phrase for phrase in oldest_first[0].exceptions if phrase.lower() in agreed)
    return replace(united, exceptions=kept)


def _unique(groups: Iterable[Iterable[_T]]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(each for group in groups for each in group))
