"""Finds misspelt names. A real word is not a misspelling: yoga is not Yoda."""

import re
from collections.abc import Iterator, Sequence, Set

from rapidfuzz.distance import OSA

from dyme.concepts.lexicon import (
    is_first_name,
    is_ordinary,
    is_plain,
    is_word,
    plain_words_near,
    word_list,
)
from dyme.concepts.matching.index import Index
from dyme.concepts.matching.prompt import PAUSE, Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.spelling import near_spellings
from dyme.concepts.matching.terms import Form, Term
from dyme.concepts.matching.tokens import is_unspaced
from dyme.concepts.matching.vocabulary import (
    FUNCTION_WORDS,
    NUMERALS,
    exists,
    is_spelling_of,
    sound,
)

_MAX_WORDS = 5
"""The most consecutive words that are compared with one listed name."""
_STRETCH = re.compile(r"([^\d])\1{2,}")
_NOT_DIGITS = re.compile(r"\D")
_INNER_VOWELS = re.compile(r"(?<=.)[aeiou]+(?=.)")


def typo_hits(prompt: TokenizedPrompt, index: Index, names: Sequence[TermHit]) -> Iterator[TermHit]:
    """Find misspelt names, except within `names`, the same list's correctly spelt hits."""
    spelt = {
        (word, hit.term.notice): hit.last
        for hit in names
        for word in range(hit.first, hit.last + 1)
    }

    def is_spelt(first: int, last: int, notice: int) -> bool:
        return last <= spelt.get((first, notice), -1)

    near: dict[str, dict[str, int]] = {}
    for first, last in _windows(prompt, index.words):
        if all(is_spelt(first, last, notice) for notice in index.notices):
            continue
        words = prompt.texts[first : last + 1]
        typed = "".join(words)
        if typed not in near:
            near[typed] = _near(typed, index)
        for key, edits in near[typed].items():
            if _NOT_DIGITS.sub("", typed) != _NOT_DIGITS.sub("", key):
                continue
            fit = Fit.ONE_EDIT if edits <= 1 else Fit.TWO_EDITS
            for term in index.names[key]:
                if is_spelt(first, last, term.notice):
                    continue
                if confidence := _confidence(prompt, first, words, term, edits):
                    yield prompt.hit(first, last, term, fit, confidence)


def _windows(prompt: TokenizedPrompt, listed: Set[str]) -> Iterator[tuple[int, int]]:
    """Yield the first and last word of each run that may be a name, having one other word at most.

    The rest must be words of listed names, or be in no dictionary.
    """
    texts = prompt.texts
    odd = [len(t) > (3 if is_unspaced(t[0]) else 1) and not is_ordinary(t) for t in texts]
    known = [t in listed for t in texts]
    telling = [
        is_odd or (is_known and len(t) > 2 and t.isascii() and t not in FUNCTION_WORDS)
        for t, is_odd, is_known in zip(texts, odd, known, strict=True)
    ]
    for first in range(len(texts)) if any(telling) else ():
        if prompt.is_clitic(first):
            continue
        if odd[first]:
            yield first, first
        strays = int(not (odd[first] or known[first]))
        for last in range(first + 1, min(len(texts), first + _MAX_WORDS)):
            strays += not (odd[last] or known[last])
            if strays > 1 or (len(texts[last - 1]) > 2 and PAUSE.search(prompt.gap(last))):
                break
            if any(telling[first : last + 1]):
                yield first, last


def _near(typed: str, index: Index) -> dict[str, int]:
    near = near_spellings(index.spellings, typed)
    if _STRETCH.search(typed):  # Simbaaaa
        for short in (_STRETCH.sub(r"\1", typed), _STRETCH.sub(r"\1\1", typed)):
            near |= {short: 1} if len(short) > 3 and index.names[short] else {}
    near.pop(typed, None)
    return near


def _confidence(
    prompt: TokenizedPrompt, first: int, words: Sequence[str], term: Term, edits: int
) -> Confidence:
    listed = term.words.split()
    if term.form > Form.SHORT or is_ordinary(term.key):
        # A part is short, and a long list has thousands: it gets less benefit of the doubt,
        # and none if the typo could as well be of an ordinary word.
        if len(term.key) < 6 or edits > 1 + (len(term.key) > 10) or len(words) != len(listed):
            return Confidence.NO
        if len(words) == 1 and not plain_words_near(words[0]) <= {term.key}:
            return Confidence.NO
    if len(words) == 1:
        return _score_one_word(prompt, first, term.key, edits)
    if len(words) == len(listed):
        confidence = _score_each_word(prompt, first, words, listed)
        return confidence if term.form == Form.WHOLE else confidence.and_(confidence)
    return (
        _score_respaced(prompt, first, words, term.key)
        if term.form == Form.WHOLE
        else Confidence.NO
    )


def _score_one_word(prompt: TokenizedPrompt, position: int, key: str, edits: int) -> Confidence:
    """Score one misspelt word as the name `key`, by whether it is a real word and how it sounds."""
    word = prompt.texts[position]
    if exists(word) or prompt.is_common(position):  # Rhianna may be Rihanna
        is_name = not is_word(word) and not prompt.is_foreign_word(position)
        return Confidence.CANDIDATE if is_name and sound(word) == sound(key) else Confidence.NO
    if sound(word) == sound(key):
        return Confidence.SURE
    halves = [{word[:i], word[i:]} for i in range(4, len(word) - 3)]
    if edits > 1 and any(all(map(is_plain, pair)) for pair in halves):
        return Confidence.NO  # a starfield is not Garfield
    if any(pair <= word_list("common_names") for pair in halves):
        return Confidence.CANDIDATE  # jamesjean
    # People seldom get the first letter wrong, and two edits make a short word another.
    far = (word[0] != key[0] and word[:2] != key[1::-1]) or (edits > 1 and len(key) < 9)
    return Confidence.CANDIDATE if far or prompt.english_zipf(position) else Confidence.SURE


def _score_each_word(
    prompt: TokenizedPrompt, first: int, words: Sequence[str], listed: Sequence[str]
) -> Confidence:
    """Score a misspelt name of several words. Its correct words are evidence for the others."""
    pairs = list(zip(words, listed, strict=True))
    right = [word for word, wanted in pairs if word == wanted and word not in FUNCTION_WORDS]
    vouched = sum(map(len, right)) >= 3
    rare = any(
        len(w) > 4
        and not is_ordinary(w)
        and w not in word_list("common_names")
        and not is_first_name(w)
        for w in right
    )
    confidence = Confidence.SURE
    for position, (word, wanted) in enumerate(pairs, first):
        if word == wanted:
            continue
        alike = is_spelling_of(word, wanted) if position == first else sound(word) == sound(wanted)
        edits = OSA.distance(word, wanted)
        if edits > 1 + (len(wanted) >= 6) and not alike and not _STRETCH.search(word):
            return Confidence.NO
        if prompt.is_foreign_word(position) or word in FUNCTION_WORDS or wanted in NUMERALS:
            return Confidence.NO
        frequency = prompt.english_zipf(position)
        obscure = vouched and edits == 1 and frequency < 2.8 and not is_plain(word)  # Dark Kight
        if obscure or (not exists(word) and frequency < 4):
            continue
        if is_plain(word) and (is_plain(wanted) or not alike):  # iron can, bob rose
            return Confidence.NO
        if alike and (vouched or len("".join(listed)) >= 10):  # Nicholas Cage, snoop dog
            continue
        if not vouched:
            return Confidence.NO
        # Kristin Stewart and Alphonso Mucha are sure, and Tim Hardy is not.
        close = _consonants(word) == _consonants(wanted) and (len(word) >= 5 or len(right) > 1)
        if not close and not (rare and len(word) >= 4):
            confidence = Confidence.CANDIDATE
    return confidence


def _consonants(word: str) -> str:
    """A word's phonetic key with inner vowels levelled. A last vowel stays: Mario is not Maria."""
    return _INNER_VOWELS.sub("a", sound(word).removesuffix("e"))


def _score_respaced(
    prompt: TokenizedPrompt, first: int, words: Sequence[str], key: str
) -> Confidence:
    """Score a name that is both misspelt and split differently, such as "spidr man"."""
    distance = OSA.distance("".join(words), key)
    if any(OSA.distance("".join(fewer), key) <= distance for fewer in (words[1:], words[:-1])):
        return Confidence.NO
    right = [
        key.startswith(words[0]),
        *(w in key[1:-1] for w in words[1:-1]),
        key.endswith(words[-1]),
    ]
    wrong = [first + i for i, is_right in enumerate(right) if not is_right]
    if not wrong:  # a letter is missing between two words: "Dexter Laboratory"
        sure = distance == 1 and len(key) >= 9 and not all(map(is_plain, words))
    else:
        sure = not any(exists(prompt.texts[i]) or prompt.is_common(i) for i in wrong)
    return Confidence.SURE if sure else Confidence.NO
