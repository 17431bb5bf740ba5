"""Detects a listed name that is part of someone else's name: the Kirby in "Jack Kirby"."""

from collections.abc import Set

from dyme.concepts.lexicon import is_first_name, is_plain, is_word, pet_names, word_list, zipf
from dyme.concepts.matching.prompt import Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Form
from dyme.concepts.matching.tokens import is_unspaced, name_words
from dyme.concepts.matching.vocabulary import (
    FUNCTION_WORDS,
    PARTICLES,
    TITLES,
    is_personal_name,
    is_spelling_of,
)

_MAX_ALIASES = 20
"""The most aliases that a neighbouring word is compared with, as a concept may have thousands."""


def score_neighbours(
    prompt: TokenizedPrompt, hit: TermHit, edges: Set[tuple[int, int]]
) -> Confidence:
    """Score whether a hit still means the listed concept, given the words on either side of it.

    `edges` holds the first (1) and last (-1) word of each full listed name in the prompt. Those
    are nobody else's first name or surname: "Mario Luigi".
    """
    term = hit.term
    full = term.form == Form.WHOLE and hit.first < hit.last and hit.fit != Fit.REARRANGED
    if full or hit.fit == Fit.GLUED or is_unspaced(term.words[0]):
        return Confidence.SURE
    found = [Confidence.CANDIDATE if _is_an_artist(prompt, hit) else Confidence.SURE]
    for position, side, rule in ((hit.first, -1, _score_before), (hit.last, 1, _score_after)):
        while (word := prompt.beside(position, side)) in PARTICLES and _in_own_name(hit, word):
            position += side  # Benicio del Toro
        exempt = not word or word in TITLES or (position + side, side) in edges
        if not exempt and not _in_own_name(hit, word):
            found.append(rule(prompt, hit, position + side))
    # The listed name itself is never ruled out, or any surname would hide it.
    listed = term.form <= Form.SHORT and not hit.is_typo
    return max(min(found), Confidence.CANDIDATE if listed else Confidence.NO)


def _is_an_artist(prompt: TokenizedPrompt, hit: TermHit) -> bool:
    """Whether part of a listed person's name is used as an artist's credit: "by Leonardo"."""
    term = hit.term
    part = hit.first == hit.last and term.form > Form.SHORT and is_personal_name(term.words)
    return part and term.concept.kind == "person" and prompt.beside(hit.first, -1) == "by"


def _in_own_name(hit: TermHit, word: str) -> bool:
    """Whether `word` is in a name or alias of the hit's concept, or in an ancestor's name."""
    concept = hit.term.concept
    names = " ".join((*concept.path, hit.term.source, *concept.aliases[:_MAX_ALIASES]))
    return any(is_spelling_of(word, listed) for listed in name_words(names))


def _score_before(prompt: TokenizedPrompt, hit: TermHit, position: int) -> Confidence:
    """Score a hit by the word before it. A first name there suggests a different person."""
    word, term, own = prompt.texts[position], hit.term, prompt.texts[hit.first]
    credited, capital = prompt.is_credited(hit.first), prompt.is_capitalised(position)
    # Batman is somebody's surname too, but so rare a one that only a row of artists suggests it.
    usual = is_first_name(own) or own in word_list("common_names")
    surname = term.form == Form.LAST or (term.form == Form.SHORT and own in PARTICLES)  # del Toro
    if not (surname or hit.is_typo or usual or (credited and is_personal_name(own))):
        return Confidence.SURE
    if word in ("san", "santa"):
        return Confidence.CANDIDATE
    if word in PARTICLES and prompt.beside(position, -1):  # Leonardo da Vinci
        return _doubt_if(term.form == Form.LAST and _is_given_name(prompt, position - 1))
    if _is_given_name(prompt, position):
        real = term.form == Form.LAST and own in word_list("surnames")
        real &= not prompt.is_capitalised(hit.first)  # "bill clinton", but not "they sue Trump"
        return Confidence.NO if real or capital or not is_plain(word) else Confidence.CANDIDATE
    if len(word) == 1 and prompt.gap(hit.first).startswith("."):  # an initial
        return _doubt_if(not term.source.lower().startswith(word))
    if len(word) > 10 or not _is_unknown(prompt, position) or _in_a_row_of_styles(hit, word):
        return Confidence.SURE
    if term.form != Form.LAST:
        return _doubt_if(credited)
    if term.concept.kind == "person" and zipf(word) >= 3:  # Pixar Obama
        return _doubt_if(is_personal_name(word))
    # A sibling in a story has a short, invented first name.
    short = term.concept.kind == "character" and len(word) < 9
    return Confidence.NO if zipf(word) < 2.5 and (capital or short) else Confidence.CANDIDATE


def _score_after(prompt: TokenizedPrompt, hit: TermHit, position: int) -> Confidence:
    """Score a hit by the word after it. A surname there suggests a different person."""
    word, term, own = prompt.texts[position], hit.term, prompt.texts[hit.last]
    first = term.form != Form.WHOLE and own != name_words(term.source)[-1] and not hit.is_typo
    first |= term.form == Form.FIRST
    given = is_first_name(own) or (first and is_personal_name(own))
    if term.form == Form.LAST and _is_a_first_name_here(prompt, position):
        return Confidence.CANDIDATE
    if not (given or first or hit.is_typo):
        return Confidence.SURE
    if word == "o" and prompt.text.startswith(("'", "’"), prompt.words[position].end):
        return Confidence.CANDIDATE  # Conan O'Brien
    if word in PARTICLES and term.form != Form.WHOLE and prompt.beside(position, 1):
        position, word = position + 1, prompt.texts[position + 1]
    if word in FUNCTION_WORDS or prompt.is_foreign_word(position) or _in_a_row_of_styles(hit, word):
        return Confidence.SURE
    credited, capital = prompt.is_credited(hit.first), prompt.is_capitalised(position)
    if term.form == Form.WHOLE and not hit.is_typo and not credited:  # Thor Odinson is Thor
        stage_name = term.concept.kind == "person" and own not in word_list("common_names")
        surname = word in word_list("common_names") and (capital or not is_word(word))
        return _doubt_if(surname and not stage_name)
    if is_word(word):  # Emma Stone
        surname = word in word_list("common_names") or word in word_list("mostly_names")
        surname |= (capital or credited or not is_plain(word)) and word in word_list("surnames")
        return _doubt_if(given and surname)
    if is_personal_name(word):
        real = given or term.concept.kind != "character"
        return Confidence.NO if real and term.form != Form.WHOLE else Confidence.CANDIDATE
    return _doubt_if(_is_unknown(prompt, position) and (credited or (given and (first or capital))))


def _is_a_first_name_here(prompt: TokenizedPrompt, following: int) -> bool:
    """Whether a listed surname is another artist's first name here: "by Rockwell Kent"."""
    word, beyond = prompt.texts[following], prompt.beside(following, 1)
    if not prompt.is_credited(following) or not is_personal_name(prompt.texts[following - 1]):
        return False
    if len(word) == 1:
        return bool(beyond) and prompt.gap(following + 1).startswith(".") and len(beyond) > 1
    ends = not beyond or beyond in FUNCTION_WORDS
    return ends and word in word_list("common_names") and not is_plain(word)


def _doubt_if(found: bool) -> Confidence:
    return Confidence.CANDIDATE if found else Confidence.SURE


def _in_a_row_of_styles(hit: TermHit, neighbour: str) -> bool:
    """Whether two artists' surnames stand together, with no comma: "rutkowski mucha"."""
    term = hit.term
    rare = term.form == Form.LAST and term.words not in word_list("common_names")
    return rare and term.concept.kind == "style" and neighbour in word_list("surnames")


def _is_given_name(prompt: TokenizedPrompt, position: int) -> bool:
    word = prompt.texts[position]
    if word in FUNCTION_WORDS or not (is_first_name(word) or word in pet_names()):
        return False
    return not prompt.is_foreign_word(position) or prompt.is_capitalised(position)


def _is_unknown(prompt: TokenizedPrompt, position: int) -> bool:
    """Whether a word is neither English nor of the prompt's language, and so may be a name."""
    word = prompt.texts[position]
    if len(word) < 2 or not word.isalpha() or is_word(word) or word in word_list("places"):
        return False
    if prompt.is_foreign_word(position):
        return False
    # A sentence's first word has its capital whatever it is.
    capital = position > 0 and prompt.is_capitalised(position)
    return capital or not prompt.language.is_foreign_around(prompt.spelt(position))
