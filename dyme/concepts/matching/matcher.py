"""Which of the names found in a prompt count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching.exact import exact_hits
from dyme.concepts.matching.index import Index
from dyme.concepts.matching.prompt import Fit, Hit, TokenizedPrompt
from dyme.concepts.matching.terms import Form
from dyme.concepts.matching.tokens import unmask
from dyme.concepts.matching.typos import typo_hits


def matches(prompt: str, hierarchy: Hierarchy, index: Index) -> list[Hit]:
    """The listed names that a prompt holds, in its order.

    Only the names of one notice compete, so a later notice never hides what an earlier one finds.
    """
    notices = defaultdict(list)
    for hit in _hits(prompt, index):
        notices[hit.term.notice].append(hit)
    hits = [hit for rivals in notices.values() for hit in _winners(rivals)]
    return sorted(_in_context(hits, hierarchy), key=lambda hit: (hit.start, doubt(hit)))


def doubt(hit: Hit) -> tuple[bool, bool, bool, int]:
    """Orders the readings of the same words, the surest first."""
    part = hit.term.form != Form.WHOLE
    return hit.fit >= Fit.ONE_SLIP, part, part and not hit.term.leaf, hit.fit


def _hits(prompt: str, index: Index) -> Iterator[Hit]:
    reading = TokenizedPrompt(prompt)
    yield from exact_hits(reading, index.names)
    yield from typo_hits(reading, index)
    if (unmasked := unmask(prompt)) != prompt:
        reading = TokenizedPrompt(unmasked)
        for hit in (*exact_hits(reading, index.names), *typo_hits(reading, index)):
            around = slice(max(0, hit.start - 1), hit.end + 1)
            if len(hit.term.key) >= 4 and unmasked[around] != prompt[around]:
                yield hit
    yield from _symbol_hits(prompt, index)


def _symbol_hits(prompt: str, index: Index) -> Iterator[Hit]:
    if not index.symbols:
        return
    # An emoji is the same with and without its variation selector.
    starts = [i for i, char in enumerate(prompt) if char != "\ufe0f"]
    text = "".join(prompt[i].lower()[0] for i in starts)
    starts.append(len(prompt))
    for start, end in index.symbols.within(text):
        edges = (text[start - 1 : start + 1], text[end - 1 : end + 1])
        if not any(len(edge) == 2 and edge.isalnum() for edge in edges):
            for term in index.symbols[text[start:end]]:
                yield Hit(starts[start], starts[end], term, Fit.EXACT)


def _winners(hits: Sequence[Hit]) -> Iterator[Hit]:
    """The longest match wins, and of two on the same words, the surer."""
    spans = defaultdict(list)
    for hit in hits:
        spans[hit.start, hit.end].append(hit)
    reach_of_any = reach_of_sure = -1
    for (_, end), rivals in sorted(spans.items(), key=lambda span: (span[0][0], -span[0][1])):
        # A name that needs context may not count, so it hides nothing.
        hiding = [hit for hit in rivals if hit.term.concept.match != "context"]
        # A series does not hide its hero: "Naruto" is Naruto Uzumaki too.
        best = min((doubt(hit) for hit in hiding if hit.term.leaf), default=None)
        spelt_right = any(hit.fit <= Fit.PLURAL for hit in hiding)
        for hit in rivals:
            inside = end <= (reach_of_sure if _is_sure(hit) else reach_of_any)
            beaten = best is not None and doubt(hit) > best and (hit.term.form or hit.fit)
            if not (inside or beaten or (hit.is_typo and spelt_right)):
                yield hit
        if any(hit.term.form == Form.WHOLE or not hit.is_typo for hit in hiding):
            reach_of_any = max(reach_of_any, end)
        if any(map(_is_sure, hiding)):
            reach_of_sure = max(reach_of_sure, end)


def _is_sure(hit: Hit) -> bool:
    return hit.term.form == Form.WHOLE and hit.fit <= Fit.PLURAL


def _in_context(hits: Sequence[Hit], hierarchy: Hierarchy) -> Iterable[Hit]:
    """Drop the names that count only beside a relative's, and have none."""
    needy = {
        hit.term.concept.id for hit in hits if hierarchy[hit.term.concept.id].match == "context"
    }
    if not needy:
        return hits
    # Any sure name of the same brand will do. Two that both need context must be close kin.
    sure, close = set(), defaultdict(set)
    for hit in hits:
        concept = hit.term.concept
        if concept.id not in needy:
            sure.add(_root(concept))
        for family in _families(concept):
            close[family].add((concept.id, hit.start))

    def has_relative(hit: Hit) -> bool:
        concept = hit.term.concept
        return _root(concept) in sure or any(
            id != concept.id and start != hit.start
            for family in _families(concept)
            for id, start in close[family]
        )

    return [hit for hit in hits if hit.term.concept.id not in needy or has_relative(hit)]


def _root(concept: Concept) -> str:
    return concept.id.partition("/")[0]


def _families(concept: Concept) -> Iterable[str]:
    """A family is a node and its children, so each node is in its own and in its parent's."""
    return filter(None, (concept.id, concept.parent))
