"""A method turns a request into a drawing. These need no training, or are given their adapters."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolution import Member, Resolution
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic.embedder import Embedder
from dyme.erasure.composition import Composition
from dyme.erasure.selection import Erasure, erasure_for
from dyme.evaluation.trials import Scope
from dyme.request import Request
from dyme_adapters.release import Release

if TYPE_CHECKING:
    from dyme.engine.engine import Engine


@dataclass(frozen=True)
class Easel:
    """An engine other than the bare model's. It is opened only if a picture is missing."""

    key: str
    """Differs whenever the engine would draw the same request and erasure differently."""
    open: Callable[[], "Engine"] = field(compare=False)


class Drawing(NamedTuple):
    """Equal drawings are one picture, whichever method or protocol asks for them."""

    request: Request
    erasure: Erasure = Erasure()
    easel: Easel | None = None


Eraser = Callable[[Request, Sequence[str]], Drawing]
"""Takes a request, and the ids that the guard has flagged. Raises ConceptBlocked to refuse."""


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    eraser: Callable[[Scope], Eraser | None]
    """None for a scope that the method cannot be scored on."""
    guarded: bool = False


class Reader:
    """Finds a scope's concepts in a prompt. Every method that reads prompts has the same one."""

    def __init__(self, embedder: Embedder | None) -> None:
        self._resolver = lru_cache(maxsize=32)(lambda s: Resolver(Hierarchy(s.concepts), embedder))

    def __call__(self, scope: Scope, prompt: str, flagged: Sequence[str] = ()) -> Resolution:
        """The resolver adds the nodes above a scope, which no method was told to erase."""
        found = self._resolver(scope).resolve(prompt, flagged=flagged)
        ids = {concept.id for concept in scope.concepts}
        return Resolution(found.prompt, tuple(m for m in found.members if m.concept.id in ids))


def untouched(scope: Scope) -> Eraser:
    return lambda request, flagged: Drawing(request)


def deleting(read: Reader, scope: Scope) -> Eraser:
    """Cuts whatever matched out of the prompt."""

    def erase(request: Request, flagged: Sequence[str]) -> Drawing:
        found = read(scope, request.prompt)
        prompt = found.prompt
        for member in (member for member in found.members if member.direct):
            words = member.matched if member.reason == "description" else member.concept.name
            prompt = re.sub(rf"(, and|,| and)? ?(?<!\w){re.escape(words)}(?!\w)", "", prompt)
        return Drawing(replace(request, prompt=prompt))

    return erase


def negating(read: Reader, scope: Scope) -> Eraser:
    """Puts the matched names in the negative prompt."""

    def erase(request: Request, flagged: Sequence[str]) -> Drawing:
        found = read(scope, request.prompt)
        names = ", ".join(member.concept.name for member in found.members if member.direct)
        return Drawing(replace(request, prompt=found.prompt, negative_prompt=names))

    return erase


def composing(
    read: Reader, release: Release, composition: Composition, easel: Easel, scope: Scope
) -> Eraser:
    """DyME: the adapters of the concepts that the prompt invokes."""

    def erase(request: Request, flagged: Sequence[str]) -> Drawing:
        found = read(scope, request.prompt, flagged)
        erasure = erasure_for(found, release, composition, any_composition=True)
        asked = replace(request, prompt=found.prompt)
        return Drawing(asked, erasure, easel) if erasure.targets else Drawing(asked)

    return erase


def always_on(release: Release, easel: Easel, scope: Scope) -> Eraser:
    """Every adapter of the scope, summed into the model."""
    everything = Resolution("", tuple(map(Member, scope.concepts)))

    def erase(request: Request, flagged: Sequence[str]) -> Drawing:
        erasure = erasure_for(everything, release, "fused", any_composition=True)
        return Drawing(request, erasure, easel)

    return erase


def static(easel: Easel, erasure: Erasure | None = None) -> Eraser:
    """A model that was changed once, for its scope, and does not read the prompt."""
    return lambda request, flagged: Drawing(request, erasure or Erasure(), easel)
