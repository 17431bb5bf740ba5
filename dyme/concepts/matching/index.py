"""Every term of a hierarchy, by its letters alone, so that spaces and hyphens do not matter."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching.spelling import Spellings, spelling_table
from dyme.concepts.matching.terms import Form, Term, is_symbolic, terms_of
from dyme.concepts.multimap import MultiMap

_FAMILY = 12
"""A part that more names of one list share than this singles nobody out."""
_ENDING = 4
"""The last letters of a key, by which a search finds the lengths that are worth looking up."""


class Index:
    """The terms of each notice, to be found by their letters, as symbols, or by near spellings.

    A notice's terms are worked out once, so the index of another set of notices is only a join.
    """

    def __init__(self, hierarchy: Hierarchy) -> None:
        notices = [notice.derived(_NoticeTerms) for notice in hierarchy.notices]
        self.names = Terms([notice.names for notice in notices])
        self.symbols = Terms([notice.symbols for notice in notices])
        self.spellings = Spellings([notice.spellings for notice in notices])
        self.words = set[str]().union(*(notice.words for notice in notices))


class _NoticeTerms:
    """One notice's share of an index."""

    def __init__(self, notice: Hierarchy) -> None:
        number, terms, symbols = id(notice), list[Term](), []
        for concept in notice.values():
            leaf = notice.is_leaf(concept.id)
            terms.extend(terms_of(concept, number, leaf))
            for name in (concept.name, *concept.aliases):
                if is_symbolic(name) and (key := name.lower().replace("\ufe0f", "")):
                    needy = concept.match == "context" or name in concept.context_aliases
                    symbols.append((key, Term(key, Form.WHOLE, concept, name, number, leaf, needy)))
        terms = list(_telling(terms))
        self.names, self.symbols = _Table((term.key, term) for term in terms), _Table(symbols)
        self.spellings = spelling_table(self.names.by_key)
        self.words = {word for term in terms for word in term.words.split()}


class _Table:
    """Terms by key, and by a key's last letters the lengths of the keys that end so."""

    def __init__(self, keyed: Iterable[tuple[str, Term]]) -> None:
        self.by_key: dict[str, list[Term]] = {}
        for key, term in keyed:
            self.by_key.setdefault(key, []).append(term)
        self.lengths: dict[str, list[int]] = {}
        for ending, length in {(key[-_ENDING:], len(key)) for key in self.by_key}:
            self.lengths.setdefault(ending, []).append(length)
        self.ending_sizes = set(map(len, self.lengths))


class Terms:
    """Terms by key, and a search for all the keys in a text."""

    def __init__(self, tables: Sequence[_Table]) -> None:
        self._by_key = MultiMap([table.by_key for table in tables])
        self._lengths = MultiMap([table.lengths for table in tables])
        self._ending_sizes = set[int]().union(*(table.ending_sizes for table in tables))

    def __getitem__(self, key: str) -> Sequence[Term]:
        return self._by_key[key]

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def within(self, text: str) -> list[tuple[int, int]]:
        """The start and end of every key in the text, by its end, the longest first."""
        found = {
            (end, end - length)
            for size in self._ending_sizes
            for end in range(size, len(text) + 1)
            for length in self._lengths[text[end - size : end]]
            if length <= end and self._by_key[text[end - length : end]]
        }
        return [(start, end) for end, start in sorted(found)]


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
