"""Applies a list's rules on where a name counts: `except` phrases, and the match `context`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lexicon import is_plain
from dyme.concepts.matching.prompt import PAUSE, Confidence, TermHit, TokenizedPrompt
from dyme.concepts.matching.tokens import name_words
from dyme.concepts.segments import Span


def exception_around(prompt: TokenizedPrompt, hit: TermHit) -> Span | None:
    """The span of the concept's `except` phrase that encloses a hit, or None if none does."""
    letters, offsets = prompt.letters, prompt.offsets
    for phrase in hit.term.concept.exceptions:
        key = "".join(name_words(phrase))
        for first in range(hit.first, -1, -1):
            start = offsets[first]
            if start + len(key) <= offsets[hit.last]:
                break
            if not letters.startswith(key, start):
                continue
            last = next(
                i for i in range(hit.last, len(offsets)) if offsets[i + 1] >= start + len(key)
            )
            span = prompt.words[first].start, prompt.words[last].end
            ends = letters[start + len(key) : offsets[last + 1]] in ("", "s", "es")
            if ends and (PAUSE.search(phrase) or not PAUSE.search(prompt.text[slice(*span)])):
                return span
    return None


def in_context(prompt: str, hits: Sequence[TermHit], hierarchy: Hierarchy) -> list[TermHit]:
    """Rule out each hit that needs a related concept's name in the prompt, and has none.

    Any sure name under the same brand will do. Two names that both need context must be siblings or
    parent and child, and not both everyday words. The two may not overlap: "Super Mario" is no
    context for the "Mario" in it.
    """

    def needs_context(hit: TermHit) -> bool:
        concept = hit.term.concept
        # Another notice may list the same concept more strictly.
        stricter = concept.match == "context" and hierarchy[concept.id].match != "context"
        return hit.term.needs_context and not stricter

    def is_everyday(hit: TermHit) -> bool:
        return all(map(is_plain, hit.term.words.split()))

    def vouches_for(hit: TermHit, other: TermHit) -> bool:
        capitals = prompt[hit.start].isupper() and prompt[other.start].isupper()
        named = capitals or not (is_everyday(hit) and is_everyday(other))
        return named and other.term.concept.id != hit.term.concept.id

    if not any(map(needs_context, hits)):
        return list(hits)
    brands, families = defaultdict(list), defaultdict(list)
    for hit in hits:
        if hit.confidence == Confidence.SURE:
            if not needs_context(hit):
                brands[_root(hit.term.concept)].append(hit)
            for family in _families(hit.term.concept):
                families[family].append(hit)

    def has_relative(hit: TermHit) -> bool:
        concept = hit.term.concept
        kin = (o for family in _families(concept) for o in families[family] if vouches_for(hit, o))
        return any(_are_apart(hit, other) for other in chain(brands[_root(concept)], kin))

    return [
        hit._replace(confidence=Confidence.NO)
        if needs_context(hit) and not has_relative(hit)
        else hit
        for hit in hits
    ]


def _are_apart(one: TermHit, other: TermHit) -> bool:
    return one.end <= other.start or other.end <= one.start


def _root(concept: Concept) -> str:
    return concept.id.partition("/")[0]


def _families(concept: Concept) -> Iterable[str]:
    """The ids of a concept and its parent. Two concepts that share one of them are close kin."""
    return filter(None, (concept.id, concept.parent))
