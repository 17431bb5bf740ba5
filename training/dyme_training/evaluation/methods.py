"""Erasure methods that need no training, or are given their adapters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolution import Member, Resolution
from dyme.concepts.resolver import Resolver
from dyme.concepts.segments import Prompt, Span
from dyme.concepts.semantic.embedder import Embedder
from dyme.erasure.composition import Composition
from dyme.erasure.phrases import mentions, replaced
from dyme.erasure.selection import Erasure, Target, erasure_for
from dyme.generator import Rules
from dyme.request import Request
from dyme_adapters.release import Release
from dyme_training.evaluation.trials import EvalScope

if TYPE_CHECKING:
    from dyme.engine.engine import Engine


@dataclass(frozen=True)
class EngineFactory:
    """Opens an engine other than the bare model's, which is done only if a picture is missing."""

    key: str
    """Differs whenever the engine would draw the same request and erasure differently."""
    open: Callable[[], "Engine"] = field(compare=False)


@dataclass(frozen=True)
class Guarded:
    """The scope that a guard looks for, and the rules that the generator runs under."""

    scope: EvalScope
    release_id: str
    rules: Rules = field(compare=False)


class ImageSpec(NamedTuple):
    """All that decides one picture. Equal specs are drawn once, whichever method asks for them."""

    request: Request
    erasure: Erasure = Erasure()
    factory: EngineFactory | None = None
    guard: Guarded | None = None
    """With a guard, the generator decides the erasure, and may draw the picture again."""


Eraser = Callable[[Request], ImageSpec]
"""Says how a method draws a request. Raises ConceptBlocked to refuse."""


@dataclass(frozen=True)
class Method:
    """A way to erase, which gives an eraser for each scope."""

    name: str
    title: str
    eraser: Callable[[EvalScope], Eraser | None]
    """Gives None for a scope that the method cannot be scored on."""


class ScopeResolver:
    """Finds a scope's concepts in a prompt. Every method that reads prompts has the same one."""

    def __init__(self, embedder: Embedder | None) -> None:
        self._resolver = lru_cache(maxsize=32)(lambda s: Resolver(Hierarchy(s.concepts), embedder))

    def __call__(self, scope: EvalScope, prompt: str, flagged: Sequence[str] = ()) -> Resolution:
        """Resolves a prompt, less the nodes above the scope, which no method was told to erase."""
        ids = {concept.id for concept in scope.concepts}

        def within_scope(found: Resolution) -> Resolution:
            again = found.resolve_edit
            return replace(
                found,
                members=tuple(each for each in found.members if each.concept.id in ids),
                candidates=tuple(each for each in found.candidates if each.concept.id in ids),
                resolve_edit=again and (lambda text: within_scope(again(text))),
            )

        return within_scope(self._resolver(scope).resolve(prompt, flagged=flagged))

    def sure(self, scope: EvalScope, prompt: str, flagged: Sequence[str] = ()) -> Resolution:
        """Resolves a prompt without its doubtful matches, which the DyME paper does not have."""
        return replace(self(scope, prompt, flagged), candidates=())


def untouched(scope: EvalScope) -> Eraser:
    return ImageSpec


def deleting(read: ScopeResolver, scope: EvalScope) -> Eraser:
    """Cuts whatever matched out of the prompt."""
    return partial(_reworded, partial(read, scope), lambda concept: "")


def replacing(read: ScopeResolver, release: Release, scope: EvalScope) -> Eraser:
    """Writes each name's substitute, or the stand-in that dyme chose, in its place. No more."""

    def substitute(concept: Concept) -> str:
        if concept.has_given_substitute:
            return concept.substitute
        entry = release.entries.get(concept.id)
        return entry.stand_in.words if entry and entry.stand_in else ""

    return partial(_reworded, partial(read, scope), substitute)


def _reworded(
    resolve: Callable[[str], Resolution], words_for: Callable[[Concept], str], request: Request
) -> ImageSpec:
    """The request with other words, or none, wherever its prompt names or describes a concept."""
    found, instead = resolve(request.prompt), dict[Span, str]()
    prompt = Prompt(found.segments)
    for member in (member for member in found.members if member.direct):
        described = mentions(prompt.text, member.matched) if member.reason == "description" else []
        spans = described or prompt.spans_naming(member.concept.id)
        instead |= dict.fromkeys(spans, words_for(member.concept))
    text = replaced(prompt.text, instead, prompt.protected)
    return ImageSpec(replace(request, prompt=text.removesuffix(" of")))


def negating(read: ScopeResolver, scope: EvalScope) -> Eraser:
    """Puts the matched names in the negative prompt."""

    def erase(request: Request) -> ImageSpec:
        found = read(scope, request.prompt)
        names = ", ".join(member.concept.name for member in found.members if member.direct)
        return ImageSpec(replace(request, prompt=found.prompt, negative_prompt=names))

    return erase


def composing(
    read: Callable[..., Resolution],
    release: Release,
    composition: Composition,
    factory: EngineFactory,
    scope: EvalScope,
    *,
    guarded: bool = False,
) -> Eraser:
    """Runs the adapters of the concepts that the prompt invokes, as DyME does."""
    concepts = {concept.id: concept for concept in scope.concepts}
    rules = Rules(concepts, partial(read, scope), release, composition, judged=False)

    def erase(request: Request) -> ImageSpec:
        if guarded:
            return ImageSpec(request, factory=factory, guard=Guarded(scope, release.id, rules))
        found = read(scope, request.prompt)
        asked, erasure = replace(request, prompt=found.prompt), rules.erasure(found)
        return ImageSpec(asked, erasure, factory) if erasure.targets else ImageSpec(asked)

    return erase


def gateway(read: ScopeResolver, scope: EvalScope) -> Eraser:
    """Runs the generator with no adapters, as in front of a model that dyme does not run."""
    rules = Rules({concept.id: concept for concept in scope.concepts}, partial(read, scope), None)
    return lambda request: ImageSpec(request, guard=Guarded(scope, "gateway", rules))


def always_on(release: Release, factory: EngineFactory, scope: EvalScope) -> Eraser:
    """Sums every adapter of the scope into the model, with no stand-in and no contrast."""
    everything = Resolution("", tuple(map(Member, scope.concepts)))

    def erase(request: Request) -> ImageSpec:
        erasure = erasure_for(everything, release, "fused", any_composition=True)
        alone = tuple(Target(each.concept, each.name, each.digest) for each in erasure.targets)
        return ImageSpec(request, Erasure(alone, "fused"), factory)

    return erase


def static(factory: EngineFactory, erasure: Erasure | None = None) -> Eraser:
    """Draws with a model that was changed once, for its scope, whatever the prompt."""
    return lambda request: ImageSpec(request, erasure or Erasure(), factory)
