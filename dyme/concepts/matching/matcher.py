"""Finds the listed names in a prompt, and decides which of them count."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching.context import exception_around, in_context
from dyme.concepts.matching.exact import exact_hits, symbol_hits
from dyme.concepts.matching.index import Index
from dyme.concepts.matching.neighbours import score_neighbours
from dyme.concepts.matching.parts import score_partial_name
from dyme.concepts.matching.prompt import Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Form
from dyme.concepts.matching.tokens import unmask
from dyme.concepts.matching.typos import typo_hits
from dyme.concepts.matching.variants import inflected_hits, pet_name_hits, rearranged_hits

Judge = Callable[[TokenizedPrompt, Sequence[TermHit]], list[TermHit]]
"""Lowers the confidence of the hits that have another sense in the prompt."""


def matches(
    prompt: TokenizedPrompt, hierarchy: Hierarchy, index: Index, judge: Judge | None = None
) -> list[TermHit]:
    """Find the listed names in a prompt, in order. Excepted ones come back with confidence NO.

    Overlapping names compete only within one uploaded list, so a later list never hides what an
    earlier one finds.
    """
    notices, excepted = defaultdict(list), []
    symbols = symbol_hits(prompt.text, index.symbols)
    for hit in (*_hits(prompt, index), *_disguised_hits(prompt, index), *symbols):
        if hit.excepted:
            excepted.append(hit)
        else:
            notices[hit.term.notice].append(hit)
    hits = [hit for rivals in notices.values() for hit in _winners(rivals)]
    hits = in_context(prompt.text, judge(prompt, hits) if judge else hits, hierarchy) + excepted
    return sorted(hits, key=lambda hit: (hit.start, rank(hit)))


def rank(hit: TermHit) -> tuple[bool, bool, bool, int]:
    """Sort key for hits on the same words, the best first."""
    part = hit.term.form != Form.WHOLE
    return hit.fit >= Fit.ONE_EDIT, part, part and not hit.term.leaf, hit.fit


def _hits(prompt: TokenizedPrompt, index: Index) -> Iterator[TermHit]:
    """Yield every exact, inflected, rearranged or misspelt match, each with its confidence."""
    found = [
        *exact_hits(prompt, index.names),
        *inflected_hits(prompt, index),
        *rearranged_hits(prompt, index),
        *pet_name_hits(prompt, index),
    ]
    whole = [hit for hit in found if _is_verbatim(hit) and hit.confidence == Confidence.SURE]
    edges = {edge for hit in whole for edge in ((hit.first, 1), (hit.last, -1))}
    judged = list(_rescored(prompt, found, edges))
    names = [hit for hit in judged if _is_verbatim(hit) and _suppresses(hit)]
    yield from (*judged, *_rescored(prompt, typo_hits(prompt, index, names), edges))


def _rescored(
    prompt: TokenizedPrompt, hits: Iterable[TermHit], edges: Set[tuple[int, int]]
) -> Iterator[TermHit]:
    """Rescore hits by how the prompt uses their words, and mark those inside `except` phrases."""
    for hit in hits:
        confidence = hit.confidence.and_(score_partial_name(prompt, hit))
        if confidence:
            confidence = confidence.and_(score_neighbours(prompt, hit, edges))
        if span := exception_around(prompt, hit):
            yield hit._replace(start=span[0], end=span[1], confidence=Confidence.NO, excepted=True)
        elif confidence:
            yield hit._replace(confidence=confidence)


def _disguised_hits(prompt: TokenizedPrompt, index: Index) -> Iterator[TermHit]:
    """Find the names that appear only once homoglyphs and leetspeak are undone."""
    text = prompt.text
    if (unmasked := unmask(text)) == text:
        return
    for hit in _hits(TokenizedPrompt(unmasked), index):
        around = slice(max(0, hit.start - 1), hit.end + 1)
        # A real word of another script can come close to a name by chance.
        native = not any(char.isascii() and char.isalpha() for char in text[hit.start : hit.end])
        exact = hit.fit == Fit.EXACT and hit.term.form == Form.WHOLE
        if len(hit.term.key) >= 4 and unmasked[around] != text[around] and (exact or not native):
            yield hit


def _winners(hits: Sequence[TermHit]) -> Iterator[TermHit]:
    """Yield one list's hits, less those inside a longer hit or outranked on the same words."""
    spans = defaultdict(list)
    for hit in hits:
        spans[hit.start, hit.end].append(hit)
    reach_of_any = reach_of_verbatim = -1
    for (_, end), rivals in sorted(spans.items(), key=lambda span: (span[0][0], -span[0][1])):
        hiding = list(filter(_suppresses, rivals))
        # A series does not hide its hero: "Naruto" is Naruto Uzumaki too.
        best = min((rank(hit) for hit in hiding if hit.term.leaf), default=None)
        spelt_right = any(hit.fit <= Fit.INFLECTED for hit in hiding)
        for hit in rivals:
            inside = end <= (reach_of_verbatim if _is_verbatim(hit) else reach_of_any)
            beaten = best is not None and rank(hit) > best and (hit.term.form or hit.fit)
            if not (inside or beaten or (hit.is_typo and spelt_right)):
                yield hit
        if any(hit.term.form <= Form.SHORT or not hit.is_typo for hit in hiding):
            reach_of_any = max(reach_of_any, end)
        if any(map(_is_verbatim, hiding)):
            reach_of_verbatim = max(reach_of_verbatim, end)


def _suppresses(hit: TermHit) -> bool:
    """Whether a hit suppresses the hits inside it. A doubtful or conditional one does not."""
    return hit.confidence == Confidence.SURE and not hit.term.needs_context


def _is_verbatim(hit: TermHit) -> bool:
    """Whether a hit is a whole name, spelt right."""
    return hit.term.form == Form.WHOLE and hit.fit <= Fit.INFLECTED
