"""Names with a slip or two. A common word is never corrected: yoga is not Yoda."""

import re
from collections.abc import Iterator, Sequence, Set

from rapidfuzz.distance import OSA

from dyme.concepts.lexicon import is_ordinary, plain_words_near
from dyme.concepts.matching.index import Index
from dyme.concepts.matching.parts import stands_for_the_name
from dyme.concepts.matching.prompt import Fit, Hit, TokenizedPrompt
from dyme.concepts.matching.terms import Form, Term
from dyme.concepts.matching.tokens import is_unspaced

_WINDOW = 5
"""The most words that a misspelt name is sought across."""
_STRETCH = re.compile(r"([^\d])\1{2,}")
_NOT_DIGITS = re.compile(r"\D")


def typo_hits(reading: TokenizedPrompt, index: Index) -> Iterator[Hit]:
    near: dict[str, dict[str, int]] = {}
    for first, last in _windows(reading.texts, index.words):
        words = reading.texts[first : last + 1]
        typed = "".join(words)
        if typed not in near:
            near[typed] = _near(typed, index)
        for key, slips in near[typed].items():
            if _is_a_slip(reading, first, last, key):
                fit = Fit.ONE_SLIP if slips <= 1 else Fit.TWO_SLIPS
                for term in index.names[key]:
                    if _may_slip(term, words, slips) and (
                        first < last or stands_for_the_name(reading, first, term)
                    ):
                        yield reading.hit(first, last, term, fit)


def _windows(texts: Sequence[str], listed: Set[str]) -> Iterator[tuple[int, int]]:
    """The short runs that have a word which the dictionary lacks, and could otherwise be a name."""
    odd = [len(t) > (3 if is_unspaced(t[0]) else 1) and not is_ordinary(t) for t in texts]
    for first in range(len(texts)) if any(odd) else ():
        stray = False
        for last in range(first, min(len(texts), first + _WINDOW)):
            stray |= not odd[last] and texts[last] not in listed
            if stray and last - first > 1:  # two words may be one name, split: "spidr man"
                break
            if any(odd[first : last + 1]):
                yield first, last


def _near(typed: str, index: Index) -> dict[str, int]:
    near = index.spellings.near(typed)
    if _STRETCH.search(typed):  # Simbaaaa
        for short in (_STRETCH.sub(r"\1", typed), _STRETCH.sub(r"\1\1", typed)):
            near |= {short: 1} if len(short) > 3 and index.names[short] else {}
    near.pop(typed, None)
    return near


def _is_a_slip(reading: TokenizedPrompt, first: int, last: int, key: str) -> bool:
    """Whether the words that differ from the key are misspelt, and every word is needed."""
    words = reading.texts[first : last + 1]
    typed = "".join(words)
    if _NOT_DIGITS.sub("", typed) != _NOT_DIGITS.sub("", key):
        return False
    if first == last:
        return not reading.is_common(first)
    distance = OSA.distance(typed, key)
    if any(OSA.distance("".join(fewer), key) <= distance for fewer in (words[1:], words[:-1])):
        return False
    right = [
        key.startswith(words[0]),
        *(w in key[1:-1] for w in words[1:-1]),
        key.endswith(words[-1]),
    ]
    wrong = [first + i for i, is_right in enumerate(right) if not is_right]
    if not wrong or any(is_ordinary(reading.texts[i]) for i in wrong):
        # Every word can be right, and a letter missing between two: "Dexter Laboratory".
        return not wrong and distance == 1 and len(key) >= 9
    if len(wrong) == len(words):
        return not any(map(reading.is_common, wrong))
    return not any(reading.is_foreign_word(i) or reading.english_zipf(i) >= 4 for i in wrong)


def _may_slip(term: Term, words: Sequence[str], slips: int) -> bool:
    listed = term.words.split()
    if term.form == Form.WHOLE and not is_ordinary(term.key):
        # Two slips in one short word make it another word.
        return len(words) != len(listed) or all(
            OSA.distance(typed, word) <= 1 + (len(word) >= 6) or _STRETCH.search(typed)
            for typed, word in zip(words, listed, strict=True)
        )
    # A part is short, and a long list has thousands: it gets less benefit of the doubt,
    # and none if the slip could as well be of an ordinary word.
    return (
        term.form != Form.CUED
        and len(term.key) >= 6
        and slips == 1
        and len(words) == len(listed)
        and (len(words) > 1 or plain_words_near(words[0]) <= {term.key})
    )
