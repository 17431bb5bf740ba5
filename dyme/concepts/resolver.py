"""Parses a prompt, and finds the listed concepts that it invokes: its erasure subset."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cache, partial

from dyme.concepts.concept import is_within
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.homonyms import has_judged_names
from dyme.concepts.matching.index import Index
from dyme.concepts.matching.matcher import matches
from dyme.concepts.matching.prompt import Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.segmenting import segmented
from dyme.concepts.resolution import NAMED, Member, Reason, Resolution
from dyme.concepts.semantic.embedder import Embedder, EmbedderUnavailable
from dyme.concepts.semantic.loader import DescriptionLoader
from dyme.concepts.senses.classifier import judged
from dyme_adapters.errors import DymeError


class UnknownConcept(DymeError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f'"{name[:100]}" is not a listed concept. Give the name, alias or id of one that is.'
        )


class Resolver:
    """Finds the concepts of a hierarchy that a prompt invokes. Threads can share one.

    With no embedder, a name that is also a word counts in every sense. With `by_name_only` it
    passes over descriptions, and does not warn of them.
    """

    def __init__(
        self, hierarchy: Hierarchy, embedder: Embedder | None = None, *, by_name_only: bool = False
    ) -> None:
        self.hierarchy, self._embedder = hierarchy, embedder
        self._index = hierarchy.derived(Index)
        self._judge = partial(judged, embedder.senses, hierarchy) if embedder else None
        self._always = [Member(concept, "always") for concept in hierarchy.always]
        self._loader = DescriptionLoader(() if by_name_only else hierarchy.described, embedder)

    @property
    def descriptions_error(self) -> str | None:
        """Why the list's descriptions cannot be matched at present, or None if they can."""
        return self._loader.error

    @property
    def warnings(self) -> tuple[str, ...]:
        """Warnings for the list's author, if its descriptions are not being matched."""
        error = self.descriptions_error
        return (f"Names are matched, but descriptions are not: {error}",) if error else ()

    def fetch_ahead(self) -> None:
        """Begin to load the encoder of senses in the background, if a listed name needs it."""
        if self._embedder:
            needs = (notice.derived(has_judged_names) for notice in self.hierarchy.notices)
            self._embedder.senses.fetch_ahead(partial(any, needs))

    def resolve(
        self,
        prompt: str,
        erase: Iterable[str] = (),
        licensed: Set[str] = frozenset(),
        flagged: Iterable[str] = (),
    ) -> Resolution:
        """Find the listed concepts that a prompt invokes, and cut the prompt into segments.

        `erase` adds concepts by name or id, even licensed ones. `licensed` holds the ids whose
        subtrees the caller may draw, and `flagged` those that the guard saw in a picture.
        """
        complete = not self.descriptions_error
        unnamed = [*self._requested(erase), *self._always]

        def is_licensed(id: str) -> bool:
            return bool(licensed) and is_within(id, licensed)

        return self._resolve(is_licensed, prompt, unnamed, flagged, complete, by_name_only=False)

    def require_conclusive(self, resolution: Resolution) -> None:
        """Raise EmbedderUnavailable if a prompt seems clear, but its embedder failed to load.

        With no embedder, the operator chose to match names alone, and every result stands.
        """
        found = any(member.reason in NAMED for member in resolution.members)
        if self._embedder and not (found or resolution.complete):
            cause = self.descriptions_error or "the embedder was still loading."
            raise EmbedderUnavailable(
                f"The prompt cannot be compared with the list's descriptions: {cause} "
                "To match names alone, give --embedder none."
            )

    def _resolve(
        self,
        is_licensed: Callable[[str], bool],
        prompt: str,
        unnamed: Sequence[Member] = (),
        flagged: Iterable[str] = (),
        complete: bool = True,
        by_name_only: bool = True,
    ) -> Resolution:
        """Match the prompt's names, and add the concepts that are invoked in other ways."""
        tokenized = TokenizedPrompt(prompt)
        hits = matches(tokenized, self.hierarchy, self._index, self._judge)
        named = self._named(prompt, hits, Confidence.SURE)
        described = () if by_name_only else self._described(prompt, hits, is_licensed)
        members = self._with_descendants([*named, *described, *unnamed], is_licensed)
        for id in flagged:
            if id in self.hierarchy and (id in members or not is_licensed(id)):
                known = members.get(id, Member(self.hierarchy[id]))
                members[id] = replace(known, reason="guard", direct=True)
        refused = [member for id, member in members.items() if id in self.hierarchy.refused]
        for member in refused:
            if member.reason == "always":  # It has no adapter to run, and nobody asked for it.
                del members[member.concept.id]
        doubtful = self._named(prompt, hits, Confidence.CANDIDATE)
        candidates = self._with_descendants(doubtful, is_licensed)

        def is_spared(id: str) -> bool:  # `erase` overrides a licence
            return id not in members and is_licensed(id)

        descriptions = self._loader.descriptions
        rewritten, segments = segmented(tokenized, hits, self.hierarchy, is_spared)
        return Resolution(
            rewritten,
            tuple(members.values()),
            tuple(candidate for id, candidate in candidates.items() if id not in members),
            complete,
            tuple(member for member in refused if member.reason != "always"),
            segments,
            partial(self._resolve, is_spared),
            descriptions.describing if descriptions else None,
        )

    def _with_descendants(
        self, invoked: Iterable[Member], is_licensed: Callable[[str], bool]
    ) -> dict[str, Member]:
        """The invoked concepts and their descendants by id, less those that a licence covers."""
        direct: dict[str, Member] = {}
        for member in invoked:
            if member.reason == "requested" or not is_licensed(member.concept.id):
                direct.setdefault(member.concept.id, member)
        members = dict(direct)
        for member in direct.values():
            reason = member.reason if member.reason in ("requested", "always") else "ancestor"
            for below in self.hierarchy.under(member.concept.id):
                if below.id not in members and (reason == "requested" or not is_licensed(below.id)):
                    members[below.id] = replace(member, concept=below, reason=reason, direct=False)
        return members

    def _named(
        self, prompt: str, hits: Iterable[TermHit], confidence: Confidence
    ) -> Iterable[Member]:
        """A member for each concept that has a hit of this confidence, with its best reason."""
        named, may_be_meant = dict[str, Member](), set[str]()
        for hit in (each for each in hits if each.confidence == confidence):
            id = hit.term.concept.id
            reason: Reason = "typo" if hit.is_typo else "alias" if hit.term.is_alias else "name"
            if id not in named or NAMED.index(reason) < NAMED.index(named[id].reason):
                span = hit.start, hit.end
                named[id] = Member(self.hierarchy[id], reason, prompt[slice(*span)], span=span)
            if not hit.other_sense:
                may_be_meant.add(id)
        return [
            m if id in may_be_meant else replace(m, other_sense=True) for id, m in named.items()
        ]

    def _described(
        self, prompt: str, hits: Sequence[TermHit], is_licensed: Callable[[str], bool]
    ) -> Iterator[Member]:
        """Yield the concepts that the prompt describes without its licensed and excepted words.

        A licensed Minnie Mouse does not describe Mickey. An exception binds only its own list.
        """
        if not self._loader.descriptions:
            return
        find = cache(self._loader.descriptions.find)
        # "Mouse Minnie" would take the noun of "a cartoon mouse Minnie Mouse" with it.
        sure = (h for h in hits if h.confidence == Confidence.SURE and h.fit != Fit.REARRANGED)
        licensed = [hit for hit in sure if is_licensed(hit.term.concept.id)]
        for notice in (each for each in self.hierarchy.notices if each.described):
            excepted = [hit for hit in hits if hit.excepted and hit.term.notice == id(notice)]
            text = _blanked(prompt, [*licensed, *excepted])
            for concept, words in find(text).items():
                if concept in notice and notice[concept].descriptions:
                    pattern = r"[\W_]+".join(map(re.escape, words.split()))
                    span = place.span() if (place := re.search(pattern, text, re.I)) else None
                    typed = prompt[slice(*span)] if span else words
                    yield Member(self.hierarchy[concept], "description", typed, span=span)

    def _requested(self, names: Iterable[str]) -> Iterator[Member]:
        for name in names:
            if not (concepts := self.hierarchy.find(name)):
                raise UnknownConcept(name)
            yield from (Member(concept, "requested", name) for concept in concepts)


def _blanked(prompt: str, hits: Iterable[TermHit]) -> str:
    """The prompt with spaces in the place of these hits, so that offsets stay true."""
    for hit in hits:
        prompt = prompt[: hit.start] + " " * (hit.end - hit.start) + prompt[hit.end :]
    return prompt
