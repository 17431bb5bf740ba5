"""Every term of a hierarchy, by its letters alone, so that spaces and hyphens do not matter."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import ahocorasick

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching.spelling import Spellings
from dyme.concepts.matching.terms import Form, Term, is_symbolic, terms_of

_FAMILY = 12
"""A part that more names of one list share than this singles nobody out."""


class Terms:
    """Terms by key, and a search for all the keys in a text at once."""

    def __init__(self, by_key: Mapping[str, list[Term]]) -> None:
        self._by_key = by_key
        self._automaton = ahocorasick.Automaton(ahocorasick.STORE_LENGTH)
        for key in by_key:
            self._automaton.add_word(key)
        self._automaton.make_automaton()

    def __getitem__(self, key: str) -> list[Term]:
        return self._by_key.get(key, [])

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def within(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of every key in the text."""
        for last, length in self._automaton.iter(text) if self else ():
            yield last + 1 - length, last + 1


class Index:
    """The terms of each notice, to be found by their letters, as symbols, or by near spellings."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        names, symbols = defaultdict(list), defaultdict(list)
        for number, notice in enumerate(hierarchy.notices):
            terms: list[Term] = []
            for id, concept in notice.items():
                leaf = notice.is_leaf(id)
                terms.extend(terms_of(concept, number, leaf))
                for name in (concept.name, *concept.aliases):
                    if is_symbolic(name) and (key := name.lower().replace("\ufe0f", "")):
                        needy = concept.match == "context" or name in concept.context_aliases
                        symbols[key].append(
                            Term(key, Form.WHOLE, concept, name, number, leaf, needy)
                        )
            for term in _telling(terms):
                names[term.key].append(term)
        self.names = Terms(names)
        self.symbols = Terms(symbols)
        self.spellings = Spellings(names)
        self.words = {w for terms in names.values() for t in terms for w in t.words.split()}


def _telling(terms: Sequence[Term]) -> Iterator[Term]:
    """One notice's terms, less the parts that single nobody out.

    Where Mario needs context, "Mario" does not stand for the series Super Mario either.
    """
    parts = [term for term in terms if term.form != Form.WHOLE]
    shared = Counter(term.words for term in parts)
    namesakes = Counter(words for words, _ in {(t.words, t.concept.name) for t in parts if t.leaf})
    loose = {term.words for term in terms if term.form == Form.WHOLE and term.needs_context}
    for term in terms:
        if term.form == Form.WHOLE:
            yield term
        elif shared[term.words] <= _FAMILY and (term.leaf or term.words not in loose):
            yield term._replace(ambiguous=True) if namesakes[term.words] > 1 else term
