"""Indexes every way to write each listed name by its letters, ignoring spaces and hyphens."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from dyme.concepts.bulk import gc_paused
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.matching.spelling import spelling_table
from dyme.concepts.matching.terms import Form, Term, is_symbolic, terms_of
from dyme.concepts.multimap import MultiMap

_MAX_SHARERS = 12
"""A partial name, such as a surname, is not matched if more names than this in a list share it."""
_ENDING_LETTERS = 4
"""Keys are indexed by this many final letters, so a search tries only lengths that can match."""


class Index:
    """Looks up a hierarchy's names by their letters, as symbols, or by near spellings.

    Each uploaded list's tables are built once and cached, so indexing a new set of lists only joins
    them.
    """

    def __init__(self, hierarchy: Hierarchy) -> None:
        notices = [notice.derived(_NoticeTerms) for notice in hierarchy.notices]
        self.notices = [id(notice) for notice in hierarchy.notices]
        self.names = Terms([notice.names for notice in notices])
        self.symbols = Terms([notice.symbols for notice in notices])
        self.spellings = MultiMap([notice.spellings for notice in notices])
        self.words = set[str]().union(*(notice.words for notice in notices))


class _NoticeTerms:
    """The lookup tables for the names of one uploaded list."""

    @gc_paused()
    def __init__(self, notice: Hierarchy) -> None:
        number, terms, symbols = id(notice), list[Term](), []
        for concept in notice.values():
            leaf = notice.is_leaf(concept.id)
            terms.extend(terms_of(concept, number, leaf))
            for name in (concept.name, *concept.aliases):
                if is_symbolic(name) and (key := name.lower().replace("\ufe0f", "")):
                    in_context = concept.match == "context" or name in concept.context_aliases
                    symbols.append(
                        (key, Term(key, Form.WHOLE, concept, name, number, leaf, in_context))
                    )
        terms = list(_distinctive(terms))
        self.names, self.symbols = _Table((term.key, term) for term in terms), _Table(symbols)
        self.spellings = spelling_table(self.names.by_key)
        self.words = {word for term in terms for word in term.words.split()}


class _Table:
    """One list's terms by key, with the lengths of the keys that have each ending."""

    def __init__(self, keyed: Iterable[tuple[str, Term]]) -> None:
        self.by_key: dict[str, list[Term]] = {}
        for key, term in keyed:
            self.by_key.setdefault(key, []).append(term)
        self.lengths: dict[str, list[int]] = {}
        for ending, length in {(key[-_ENDING_LETTERS:], len(key)) for key in self.by_key}:
            self.lengths.setdefault(ending, []).append(length)
        self.ending_sizes = set(map(len, self.lengths))


class Terms:
    """Looks up the terms of several lists by key, and finds every key that occurs in a text."""

    def __init__(self, tables: Sequence[_Table]) -> None:
        self._by_key = MultiMap([table.by_key for table in tables])
        self._lengths = MultiMap([table.lengths for table in tables])
        self._ending_sizes = set[int]().union(*(table.ending_sizes for table in tables))

    def __getitem__(self, key: str) -> Sequence[Term]:
        return self._by_key[key]

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def within(self, text: str) -> list[tuple[int, int]]:
        """The start and end of every key in the text, ordered by end and then longest first."""
        found = {
            (end, end - length)
            for size in self._ending_sizes
            for end in range(size, len(text) + 1)
            for length in self._lengths[text[end - size : end]]
            if length <= end and self._by_key[text[end - length : end]]
        }
        return [(start, end) for end, start in sorted(found)]


def _distinctive(terms: Sequence[Term]) -> Iterator[Term]:
    """Yield one list's terms, without the partial names that too many of its concepts share.

    If the character Mario needs context, "Mario" is not a part of the series Super Mario either.
    """
    parts = [term for term in terms if term.form != Form.WHOLE]
    shared = Counter(term.words for term in parts)
    namesakes = Counter(words for words, _ in {(t.words, t.concept.name) for t in parts if t.leaf})
    loose = {term.words for term in terms if term.form == Form.WHOLE and term.needs_context}
    for term in terms:
        if term.form == Form.WHOLE:
            yield term
        elif shared[term.words] <= _MAX_SHARERS and (term.leaf or term.words not in loose):
            yield term._replace(ambiguous=True) if namesakes[term.words] > 1 else term
