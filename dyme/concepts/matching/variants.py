"""Finds names whose words are inflected, swapped, shortened, or separated by a middle name."""

import re
from collections.abc import Iterator
from itertools import product

from dyme.concepts.lexicon import is_first_name, is_ordinary, is_plain, pet_names, zipf
from dyme.concepts.matching.index import Index
from dyme.concepts.matching.prompt import Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Form
from dyme.concepts.matching.vocabulary import FUNCTION_WORDS, exists, is_personal_name
from dyme.concepts.nouns import kinds_of

_MAX_WORDS = 4
"""The most consecutive words that an inflected or rearranged name may span."""
_PLURALS = {"men": "man", "ies": "y", "ves": "f", "mice": "mouse"}
# Folded, so й is и and ą is a. Each script has its case endings, then the endings they replace.
_CYRILLIC = (
    "а я у ю е ы и і ом ем ои еи ою ею ов ев ам ами ах ым им ого его ому ему ую ові еві",
    "а я ь и ыи ии ои ая",
)
_LATIN = (
    "a e i o u y m em om ho ie ou ovi owi ego emu ova ovu "  # Polish, Czech, Slovak, Croatian
    "n in ia ta lle lla lta ssa sta ille illa ista "  # Finnish
    "t at et ot nak nek rol val vel",  # Hungarian
    "a",
)
_CASES = {
    cyrillic: (frozenset(cases.split()), ("", *bases.split()))
    for cyrillic, (cases, bases) in ((True, _CYRILLIC), (False, _LATIN))
}
_PREFIX = re.compile("[وف]?[بلك]?(?:ال)?|ו?[בהכלמש]?")
"""Matches the conjunctions, articles and prepositions that Arabic and Hebrew join to a word."""
_OPENING, _CLOSING = re.compile(" [\"“‘'(]"), re.compile("[\"”’')] ")


def inflected_hits(prompt: TokenizedPrompt, index: Index) -> Iterator[TermHit]:
    """Find names with a plural or case ending: "Wonder Women", "с Симбой", "Donalda Trumpa"."""
    bases = [_bases(prompt, position, index) for position in range(len(prompt.words))]
    if not any(bases):
        return
    for first in range(len(bases)):
        for last in range(first, min(len(bases), first + _MAX_WORDS)):
            if last > first and not prompt.beside(last, -1):
                break
            if not any(bases[first : last + 1]):
                continue
            typed = prompt.texts[first : last + 1]
            choices = ([word, *bases[first + i]] for i, word in enumerate(typed))
            for words in list(product(*choices))[1:]:
                for term in index.names["".join(words)]:
                    if first < last or not _is_another_word(prompt, first, words[0]):
                        yield prompt.hit(first, last, term, Fit.INFLECTED)


def _bases(prompt: TokenizedPrompt, position: int, index: Index) -> list[str]:
    """The words of listed names of which the prompt's word at `position` may be an inflection."""
    word = prompt.texts[position]
    if len(word) < 3:
        return []
    found = []
    if word.isascii():
        for plural, singular in _PLURALS.items():
            if word.endswith(plural):
                base = word.removesuffix(plural) + singular
                found += [base] if not is_ordinary(word) or is_plain(base) else []
        if is_ordinary(prompt.typed(position).lower()) or not prompt.language.is_foreign:
            return [base for base in found if base in index.words or index.names[base]]
    else:
        found += [word[n:] for n in (1, 2, 3) if len(word) > n + 2 and _PREFIX.fullmatch(word[:n])]
    cases, endings = _CASES["а" <= word[0] <= "џ"]
    stems = [word[:-n] for n in range(1, min(5, len(word) - 2)) if word[-n:] in cases]
    # A Russian name that ends in о, like Немо, is not inflected.
    found += [stem + ending for stem in stems for ending in endings if stem[-1] != "о"]
    listed = (base for base in found if base in index.words or index.names[base])
    return [base for base in dict.fromkeys(listed) if base != word]


def _is_another_word(prompt: TokenizedPrompt, position: int, base: str) -> bool:
    """Whether an apparent inflection of `base` is likelier to be a word or name of its own."""
    if prompt.texts[position].endswith(tuple(_PLURALS)) and base.endswith(tuple(_PLURALS.values())):
        return len(base) < 5
    typed = prompt.foreign_zipf(position)
    if typed >= 3.5 and typed > prompt.language.zipf(base) + 0.5:
        return True
    spelt = prompt.spelt(position)
    return exists(spelt) and (prompt.english_zipf(position) >= 2.5 or len(base) < 5)


def rearranged_hits(prompt: TokenizedPrompt, index: Index) -> Iterator[TermHit]:
    """Find names that are reversed or have a middle name: "swift taylor", "taylor alison swift"."""
    texts = prompt.texts
    for first, word in enumerate(texts):
        if word not in index.words or word in FUNCTION_WORDS:
            continue
        for last in range(first + 1, min(len(texts), first + _MAX_WORDS)):
            if texts[last] not in index.words:
                continue
            words = (texts[last], word) if last == first + 1 else (word, texts[last])
            for term in index.names["".join(words)]:
                if term.form > Form.SHORT or term.words != " ".join(words):
                    continue
                if confidence := _score_gap(prompt, first, last):
                    yield prompt.hit(first, last, term, Fit.REARRANGED, confidence)


def pet_name_hits(prompt: TokenizedPrompt, index: Index) -> Iterator[TermHit]:
    """Find full names whose first name is a pet name: "Abe Lincoln"."""
    formal_names = pet_names()
    for first, word in enumerate(prompt.texts):
        for formal in formal_names.get(word, ()):
            surname = prompt.beside(first, 1)
            for term in index.names[formal + surname]:
                if term.words == f"{formal} {surname}" and not _are_words(prompt, first):
                    yield prompt.hit(first, first + 1, term, Fit.REARRANGED)


def _are_words(prompt: TokenizedPrompt, first: int) -> bool:
    """Whether a pet name is only a word here: "jack hammer", "drew Garfield", "Teddy Bear"."""
    word, surname = prompt.texts[first : first + 2]
    if kinds_of(f"{word} {surname}")[1:]:  # WordNet has Mickey Mouse, but as a kind of nothing.
        return True
    if prompt.is_capitalised(first + 1):
        return is_plain(word) and prompt.typed(first).islower()
    return is_plain(word) and is_plain(surname)


def _score_gap(prompt: TokenizedPrompt, first: int, last: int) -> Confidence:
    """Score whether words `first` and `last` are one name, by what stands between them."""
    plain = is_plain(prompt.texts[first]) and is_plain(prompt.texts[last])
    if last == first + 1:
        if plain or prompt.texts[last] in FUNCTION_WORDS:  # black jack
            return Confidence.NO
        if prompt.beside(last, -1):
            return Confidence.SURE
        return Confidence.CANDIDATE if prompt.gap(last) == ", " else Confidence.NO
    if _OPENING.fullmatch(prompt.gap(first + 1)) and _CLOSING.fullmatch(prompt.gap(last)):
        return Confidence.SURE
    middle = prompt.texts[first + 1 : last]
    if plain and not is_first_name(prompt.texts[first]):  # an iron jack man
        return Confidence.NO
    if not all(prompt.beside(position, 1) for position in range(first, last)):
        return Confidence.NO
    if middle[0] == "the" and len(middle) == 2 and not plain:  # dwayne the rock johnson
        return Confidence.SURE
    if any(word in FUNCTION_WORDS or not _could_be_a_middle_name(word) for word in middle):
        return Confidence.NO
    given = all(len(word) == 1 or is_first_name(word) for word in middle)
    return Confidence.SURE if given or len(middle) == 1 else Confidence.CANDIDATE


def _could_be_a_middle_name(word: str) -> bool:
    if is_plain(word):
        return is_first_name(word)
    return word.isalpha() and (len(word) == 1 or is_personal_name(word) or not zipf(word))
