"""Names that are spelt right, however they are spaced, inflected or run together."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from dyme.concepts.lexicon import is_ordinary, is_plain
from dyme.concepts.matching.index import Terms
from dyme.concepts.matching.parts import stands_for_the_name
from dyme.concepts.matching.prompt import Fit, Hit, TokenizedPrompt
from dyme.concepts.matching.terms import Form, Term
from dyme.concepts.matching.tokens import fold, is_unspaced

_PAUSE = re.compile(r"[,.;!?|]\s|[\n,，。、]")
_FUNCTION_WORD = re.compile("[a-z]{1,2}|the|and|for|her|his|its|are|was|you|she|not|but|with")
_IRREGULAR = {"men": "man", "ies": "y", "ves": "f", "mice": "mouse"}


def exact_hits(reading: TokenizedPrompt, terms: Terms) -> Iterator[Hit]:
    letters, offsets = reading.letters, reading.offsets
    for start, end in terms.within(letters):
        first, last = bisect_right(offsets, start) - 1, bisect_right(offsets, end - 1) - 1
        key, typed = letters[start:end], reading.texts[last]
        before, after = letters[offsets[first] : start], letters[end : offsets[last + 1]]
        if not before and (not after or _is_plural(typed, after)):
            for term in terms[key]:
                if _is_spaced_well(reading, first, last, term):
                    yield reading.hit(first, last, term, Fit.PLURAL if after else Fit.EXACT)
        elif first == last and not is_ordinary(typed):
            rests = [rest for rest in (before, after) if rest]
            among_words = all(len(rest) > 2 and (is_plain(rest) or terms[rest]) for rest in rests)
            for term in terms[key]:
                if _is_glued(reading, first, term, among_words):
                    yield _inside(reading, first, len(before), term)
    yield from _irregular_plurals(reading, terms)


def _is_plural(typed: str, ending: str) -> bool:
    stem = typed.removesuffix(ending)
    regular = ending == "s" or (ending == "es" and stem.endswith(("s", "x", "z", "h", "o")))
    # "lens" is no plural of Len.
    return regular and bool(stem) and (not is_ordinary(typed) or is_plain(stem))


def _irregular_plurals(reading: TokenizedPrompt, terms: Terms) -> Iterator[Hit]:
    for last, text in enumerate(reading.texts):
        for plural, singular in _IRREGULAR.items():
            if text.endswith(plural):
                for first in range(max(0, last - 3), last + 1):
                    key = "".join(reading.texts[first : last + 1]).removesuffix(plural) + singular
                    real = not is_ordinary(text) or is_plain(text.removesuffix(plural) + singular)
                    for term in terms[key] if real and len(key) > 4 else ():
                        if term.form == Form.WHOLE and _is_spaced_well(reading, first, last, term):
                            yield reading.hit(first, last, term, Fit.PLURAL)


def _is_spaced_well(reading: TokenizedPrompt, first: int, last: int, term: Term) -> bool:
    """Whether the words are the name, and not other words that happen to spell it."""
    typed, listed = reading.texts[first : last + 1], term.words.split()
    if len(typed) == len(listed) == 1:
        contracted = reading.prompt.startswith(("'t", "’t"), reading.words[last].end)  # don't
        return not contracted and stands_for_the_name(reading, first, term)
    gaps = [reading.gap(index) for index in range(first + 1, last + 1)]
    paused = any(map(_PAUSE.search, gaps))
    same = typed[:-1] == listed[:-1]
    # A short part can be pieced together from anything, so it must be spelt out or left whole.
    splittable = term.form == Form.WHOLE or len(term.key) >= 8
    if not all(map(is_ordinary, typed)):
        spelt_out = len(typed) > 3 and max(map(len, typed)) == 1
        return same or not gaps or spelt_out or (splittable and (not paused or len(term.key) > 5))
    if paused and not any(map(_PAUSE.search, (term.concept.name, *term.concept.aliases))):
        return False  # a spider, man and dog
    if same or (gaps and splittable and not any(" " in gap for gap in gaps)):
        return True
    odd = set(typed).symmetric_difference(listed)  # "Tim on a bike" is not Timon
    return splittable and not any(_FUNCTION_WORD.fullmatch(word) for word in odd)


def _is_glued(reading: TokenizedPrompt, index: int, term: Term, among_words: bool) -> bool:
    """Whether a name is run together with something else: #cutepikachu, Picassoesque."""
    key = term.key
    if term.form == Form.CUED or is_ordinary(key):
        return False
    if is_unspaced(key[0]):  # エルサ is not in エルサレム, but ヨーダ is in ベビーヨーダ
        return len(key) >= (5 if term.form or reading.is_common(index) else 3)
    shortest = (4 if among_words else 6) + (term.form != Form.WHOLE)
    return shortest <= len(key) < len(reading.texts[index]) - 1 and not reading.is_common(index)


def _inside(reading: TokenizedPrompt, index: int, skip: int, term: Term) -> Hit:
    """A hit on part of a word. A typed character may fold to several letters, or to none."""
    ends = list(accumulate(len(fold(char)) for char in reading.typed(index)))
    start = reading.words[index].start
    first, last = bisect_right(ends, skip), bisect_right(ends, skip + len(term.key))
    return Hit(start + first, start + max(last, first + 1), term, Fit.GLUED)
