"""Names with a slip or two. A common word is never corrected: yoga is not Yoda."""

import re
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import OSA

from dyme.concepts.exact import is_meant
from dyme.concepts.index import Index
from dyme.concepts.lexicon import is_ordinary, is_plain
from dyme.concepts.reading import Fit, Hit, Reading
from dyme.concepts.terms import Form, Term
from dyme.concepts.words import is_unspaced

_WINDOW = 5
"""The most words that a misspelt name is sought across."""
_STRETCH = re.compile(r"([^\d])\1{2,}")
_NOT_DIGITS = re.compile(r"\D")
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def typo_hits(reading: Reading, index: Index) -> Iterator[Hit]:
    near: dict[str, dict[str, int]] = {}
    for first, last in _windows(reading.texts):
        words = reading.texts[first : last + 1]
        typed = "".join(words)
        if typed not in near:
            near[typed] = _near(typed, index)
        for key, slips in near[typed].items():
            if _is_a_slip(reading, first, last, key):
                fit = Fit.ONE_SLIP if slips <= 1 else Fit.TWO_SLIPS
                for term in index.names[key]:
                    if _may_slip(term, words, slips) and is_meant(reading, first, last, term):
                        yield reading.hit(first, last, term, fit)


def _windows(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Every short run of words that has one which the dictionary lacks."""
    odd = [i for i, text in enumerate(texts) if len(text) > 1 and not is_ordinary(text)]
    return sorted(
        {
            (first, last)
            for i in odd
            if len(texts[i]) > 3 or not is_unspaced(texts[i][0])
            for first in range(max(0, i - _WINDOW + 1), i + 1)
            for last in range(i, min(len(texts), first + _WINDOW))
        }
    )


def _near(typed: str, index: Index) -> dict[str, int]:
    near = index.spellings.near(typed)
    if _STRETCH.search(typed):  # Simbaaaa
        for short in (_STRETCH.sub(r"\1", typed), _STRETCH.sub(r"\1\1", typed)):
            near |= {short: 1} if len(short) > 3 and index.names[short] else {}
    near.pop(typed, None)
    return near


def _is_a_slip(reading: Reading, first: int, last: int, key: str) -> bool:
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
        # "Mickey Mous e" is caught elsewhere; here a letter is missing between right words.
        return not wrong and distance == 1 and len(key) >= 9
    if len(wrong) == len(words):
        return not any(map(reading.is_common, wrong))
    return not any(reading.is_foreign_word(i) or reading.english_zipf(i) >= 4 for i in wrong)


def _may_slip(term: Term, words: Sequence[str], slips: int) -> bool:
    listed = term.words.split()
    if term.form == Form.WHOLE and not is_ordinary(term.key):
        # Two slips in one short word make another word: "Mickey Mosue" has one.
        return len(words) != len(listed) or all(
            OSA.distance(typed, word) <= 1 + (len(word) >= 6) or _STRETCH.search(typed)
            for typed, word in zip(words, listed, strict=True)
        )
    # A part is short, and a long list has thousands: it gets less benefit of the doubt.
    return (
        term.form != Form.CUED
        and len(term.key) >= 6
        and slips == 1
        and len(words) == len(listed)
        and not _is_nearly_a_word(words[0], term.key)
    )


def _is_nearly_a_word(typed: str, key: str) -> bool:
    """Whether one slip also makes it some other, plain word, which is the likelier reading."""
    cuts = [(typed[:i], typed[i:]) for i in range(len(typed) + 1)]
    edits = {left + right[1:] for left, right in cuts}
    edits |= {left + right[1::-1] + right[2:] for left, right in cuts}
    edits |= {left + c + right[skip:] for left, right in cuts for c in _LETTERS for skip in (0, 1)}
    return any(map(is_plain, edits - {key}))
