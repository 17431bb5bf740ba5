"""The forms in which a prompt can hold a listed name."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from dyme.concepts.concept import Concept
from dyme.concepts.lexicon import is_ordinary
from dyme.concepts.matching.tokens import is_unspaced, name_words

_ARTICLES = ("the", "a", "an")
_LINKS = ("and", "of", "s")
_SUFFIXES = ("jr", "sr", "ii", "iii", "iv")


class Form(IntEnum):
    """How much of a name a term is, from the surest to the least sure."""

    WHOLE = 0
    """The name, give or take its article or its initials."""
    TAIL = 1
    """Its end: "Picasso", "van Gogh"."""
    PIECE = 2
    """Another distinctive word of it: "Mickey"."""
    CUED = 3
    """A surname that is also a word, which counts only after a cue: "in the style of Turner"."""


class Term(NamedTuple):
    words: str
    """Folded, with single spaces between."""
    form: Form
    concept: Concept
    """As its notice lists it."""
    alias: bool
    notice: int
    leaf: bool

    @property
    def key(self) -> str:
        return self.words.replace(" ", "")


def terms_of(concept: Concept, notice: int, leaf: bool) -> Iterator[Term]:
    seen = set()
    names = [name_words(name) for name in (concept.name, *concept.aliases)]
    for forms in (_whole_forms, _partial_forms):
        for index, (name, words) in enumerate(
            zip((concept.name, *concept.aliases), names, strict=True)
        ):
            for text, form in forms(name, words):
                if text not in seen and (leaf or form != Form.CUED):
                    seen.add(text)
                    yield Term(text, form, concept, index > 0, notice, leaf)


def is_symbolic(name: str) -> bool:
    """Whether a name is mostly symbols, like "🦁" or "C++", and so is matched only as written."""
    return not name[:2].isalnum() and len("".join(name_words(name))) < 2


def _is_distinctive(word: str) -> bool:
    return len(word) >= 3 and not is_ordinary(word) and word not in _SUFFIXES


def _whole_forms(name: str, words: list[str]) -> Iterator[tuple[str, Form]]:
    if is_symbolic(name) or not words:
        return
    yield " ".join(words), Form.WHOLE
    if len(words) > 1 and words[0] in _ARTICLES:
        bare = words[1:]
        if len(bare) > 1 or _is_distinctive(bare[0]):
            yield " ".join(bare), Form.WHOLE
            if bare[-1].endswith("s") and any(map(_is_distinctive, bare)):  # a Smurf
                yield " ".join(bare)[:-1], Form.WHOLE
    if name.count(",") == 1 and len(words) <= 4:  # Swift, Taylor
        last, _, first = name.partition(",")
        yield " ".join(name_words(f"{first} {last}")), Form.WHOLE
    if len(words) > 2 and ". " in name:  # George R. R. Martin
        long = [word for word in words if len(word) > 1 and word not in _SUFFIXES]
        if len(long) > 1:
            yield " ".join(long), Form.WHOLE


def _partial_forms(name: str, words: list[str]) -> Iterator[tuple[str, Form]]:
    # Nothing marks the words of a name in Chinese or Thai, unless it is written with dots.
    if len(words) < 2 or len(words) > 12 or (is_unspaced(name[0]) and name.isalnum()):
        return
    if words[-1] in _SUFFIXES:
        words = words[:-1]
    distinctive = [
        _is_distinctive(word) and not (len(word) < 4 and is_unspaced(word[0])) for word in words
    ]
    if distinctive[-1]:
        yield words[-1], Form.TAIL
    elif len(words[-1]) > 3 and not set(words) & {"the", "and", "of"}:
        yield words[-1], Form.CUED
    for pair in (words[-2:], words[:2]) if len(words) > 2 else ():  # van Gogh, Obi-Wan
        if any(map(_is_distinctive, pair)) and not set(pair) & {*_ARTICLES, *_LINKS}:
            yield " ".join(pair), Form.TAIL if pair == words[-2:] else Form.PIECE
    for word, counts in zip(words[:-1], distinctive, strict=False):
        if counts:
            yield word, Form.PIECE
