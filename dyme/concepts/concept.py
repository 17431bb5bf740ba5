"""A protected concept, and the id that follows from its place in the hierarchy."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, Literal, get_args

from anyascii import anyascii

Kind = Literal["character", "object", "style", "person"]
Match = Literal["context", "named", "always"]
KINDS: tuple[Kind, ...] = get_args(Kind)
MATCHES: tuple[Match, ...] = get_args(Match)
"""From the loosest to the strictest."""

_LATIN_ACCENTS = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_PUNCTUATION = re.compile(r"""[\s\-_.,:;!?'"()\[\]/‐-―‘-„]+""")
_PLAIN = re.compile(r"[a-z0-9-]{1,64}")


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """One step of an id. Names share it only if they differ in case, accents or punctuation.

    Where ASCII would lose anything else (another script, a symbol), a digest is appended.
    """
    folded = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", name).casefold())
    words = _PUNCTUATION.sub("-", folded).strip("-")
    if _PLAIN.fullmatch(words):
        return words
    readable = "-".join(re.findall(r"[a-z0-9]+", anyascii(words).lower()))[:48]
    digest = hashlib.sha256((words or folded).encode(errors="replace")).hexdigest()[:10]
    return f"{readable}~{digest}"


@dataclass(frozen=True, slots=True)
class Concept:
    """A node of the hierarchy: `Concept(("Disney", "The Lion King", "Simba"))`."""

    path: tuple[str, ...]
    """Names, from the root down to its own."""
    aliases: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()
    substitute: str = ""
    """What to draw instead, "absence", or empty for the default."""
    kind: Kind = "character"
    match: Match = "named"
    id: str = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", "/".join(map(slug, self.path)))

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def parent(self) -> str:
        """The id of the node above, or empty at a root."""
        return self.id.rpartition("/")[0]

    def record(self) -> dict[str, Any]:
        """As JSON, without the fields that are at their default."""
        return {
            f.name: list(value) if isinstance(value, tuple) else value
            for f in fields(self)
            if f.init and (value := getattr(self, f.name)) != f.default
        }

    def unite(self, newer: "Concept") -> "Concept":
        """One concept from two listings of it. Whatever invoked either invokes the result."""
        names = dict.fromkeys((self.name, *self.aliases, newer.name, *newer.aliases))
        return replace(
            self,
            aliases=tuple(name for name in names if name.lower() != self.name.lower()),
            descriptions=tuple(dict.fromkeys(self.descriptions + newer.descriptions)),
            substitute=newer.substitute or self.substitute,
            kind=self.kind if newer.kind == "character" else newer.kind,
            match=max(self.match, newer.match, key=MATCHES.index),
        )
