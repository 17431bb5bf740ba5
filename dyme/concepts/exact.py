"""Names that are spelt right, however they are spaced, inflected or run together."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from dyme.concepts.index import Terms
from dyme.concepts.lexicon import is_ordinary, is_plain, zipf
from dyme.concepts.reading import Fit, Hit, Reading
from dyme.concepts.terms import Form, Term
from dyme.concepts.words import fold, is_unspaced

_PAUSE = re.compile(r"[,.;!?|]\s|[\n,，。、]")
_CUE = re.compile(r"(?:style of|manner of|(?:art|work|painted|painting|inspired) by|[,.] by) $")
_CUE_AFTER = re.compile(r"(?:['’]s|-|) ?(?:style|inspired|painting)\b")
_FUNCTION_WORDS = frozenset(
    {"the", "and", "for", "her", "his", "its", "are", "was", "you", "she", "not", "but", "with"}
)
_IRREGULAR = {"men": "man", "ies": "y", "ves": "f", "mice": "mouse"}


def exact_hits(reading: Reading, terms: Terms) -> Iterator[Hit]:
    offsets = reading.offsets
    for start, end in terms.within(reading.letters):
        first, last = bisect_right(offsets, start) - 1, bisect_right(offsets, end - 1) - 1
        before, after = (
            reading.letters[offsets[first] : start],
            reading.letters[end : offsets[last + 1]],
        )
        if (
            (before or after)
            and first == last
            and is_ordinary(reading.texts[first])
            and after not in ("s", "es")
        ):
            continue
        for term in terms[reading.letters[start:end]]:
            if not before and (not after or _is_plural(term, after, reading.texts[last])):
                if _is_spaced_well(reading, first, last, term) and is_meant(
                    reading, first, last, term
                ):
                    yield reading.hit(first, last, term, Fit.PLURAL if after else Fit.EXACT)
            elif first == last and _is_glued(reading, first, term, before, after):
                yield _inside(reading, first, len(before), term)
    yield from _irregular_plurals(reading, terms)


def _is_plural(term: Term, ending: str, typed: str) -> bool:
    stem = typed.removesuffix(ending)
    regular = ending == "s" or (ending == "es" and stem.endswith(("s", "x", "z", "h", "o")))
    # "lens" is no plural of Len.
    return regular and bool(stem) and (not is_ordinary(typed) or is_plain(stem))


def _irregular_plurals(reading: Reading, terms: Terms) -> Iterator[Hit]:
    for last, text in enumerate(reading.texts):
        for plural, singular in _IRREGULAR.items():
            if text.endswith(plural):
                for first in range(max(0, last - 3), last + 1):
                    key = "".join(reading.texts[first : last + 1]).removesuffix(plural) + singular
                    real = not is_ordinary(text) or is_plain(text.removesuffix(plural) + singular)
                    for term in terms[key] if real and len(key) > 4 else ():
                        if term.form == Form.WHOLE and _is_spaced_well(reading, first, last, term):
                            yield reading.hit(first, last, term, Fit.PLURAL)


def _is_spaced_well(reading: Reading, first: int, last: int, term: Term) -> bool:
    """Whether the words are the name, and not ordinary words that happen to spell it."""
    typed, listed = reading.texts[first : last + 1], term.words.split()
    if len(typed) == len(listed) == 1:
        return not reading.prompt.startswith(("'t", "’t"), reading.words[last].end)  # don't
    gaps = [reading.gap(index) for index in range(first + 1, last + 1)]
    paused = any(map(_PAUSE.search, gaps))
    same = len(typed) == len(listed) and typed[:-1] == listed[:-1]
    if not all(map(is_ordinary, typed)):
        # Only a whole name is sought in the pieces of other words, unless it is spelt out.
        spelt_out = len(typed) > 3 and max(map(len, typed)) == 1
        return same or spelt_out or (term.form == Form.WHOLE and not (paused and len(term.key) < 6))
    if paused and not any(map(_PAUSE.search, (term.concept.name, *term.concept.aliases))):
        return False  # a spider, man and dog
    if same:
        return True
    if term.form != Form.WHOLE:
        return False
    if gaps and not any(" " in gap for gap in gaps):
        return True
    odd = set(typed).symmetric_difference(listed)  # "Tim on a bike" is not Timon
    return not any(word in _FUNCTION_WORDS or (len(word) < 3 and word.isalpha()) for word in odd)


def is_meant(reading: Reading, first: int, last: int, term: Term) -> bool:
    """Whether one word of a name stands for it here, and is not a word or another's name."""
    if term.form == Form.WHOLE or first != last:
        return True
    word = reading.words[first]
    if term.form == Form.CUED:
        before = reading.prompt[max(0, word.start - 16) : word.start].lower()
        cued = _CUE.search(before) or _CUE_AFTER.match(reading.prompt, word.end)
        return (
            bool(cued)
            and reading.typed(first).istitle()
            and not _in_a_name(reading, first, term, +1)
        )
    if reading.is_foreign_word(first):
        return False
    frequency = zipf(term.key)
    if len(term.key) <= 3 and frequency >= 3.3:  # del, von
        return False
    if term.form == Form.PIECE:  # "Kevin" is anyone's; "Mickey Rourke" is someone else
        return frequency < 4 and not (frequency >= 3 and _in_a_name(reading, first, term, +1))
    return not (frequency >= 3.8 and _in_a_name(reading, first, term, -1))  # Jessica Simpson


def _in_a_name(reading: Reading, index: int, term: Term, side: int) -> bool:
    """Whether the word on that side is a name, and none of this concept's."""
    other = index + side
    if not 0 <= other < len(reading.words) or reading.gap(max(index, other)) != " ":
        return False
    text = reading.texts[other]
    own = fold(" ".join((*term.concept.path, *term.concept.aliases)))
    return reading.typed(other).istitle() and not is_plain(text) and text not in own


def _is_glued(reading: Reading, index: int, term: Term, before: str, after: str) -> bool:
    """Whether a name is run together with other words: #cutepikachu, Picassoesque."""
    key = term.key
    if term.form == Form.CUED or is_ordinary(key):
        return False
    if is_unspaced(key[0]):  # エルサ is not in エルサレム, but ヨーダ is in ベビーヨーダ
        return len(key) >= (5 if term.form or reading.is_common(index) else 3)
    rests = [rest for rest in (before, after) if rest]
    among_words = all(is_plain(rest) and len(rest) >= 3 for rest in rests)
    shortest = (4 if among_words else 6) + (term.form != Form.WHOLE)
    return len(key) >= shortest and len(before + after) >= 2 and not reading.is_common(index)


def _inside(reading: Reading, index: int, skip: int, term: Term) -> Hit:
    """A hit on part of a word. A typed character may fold to several letters, or to none."""
    ends = list(accumulate(len(fold(char)) for char in reading.typed(index)))
    start = reading.words[index].start
    first, last = bisect_right(ends, skip), bisect_right(ends, skip + len(term.key))
    return Hit(start + first, start + max(last, first + 1), term, Fit.GLUED)
