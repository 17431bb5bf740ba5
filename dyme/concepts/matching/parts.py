"""Decides when part of a name means all of it: Picasso does, Kevin does not, and Trump may."""

import re
from itertools import pairwise

from dyme.concepts.lexicon import is_first_name, is_ordinary, is_plain, is_word, word_list, zipf
from dyme.concepts.matching.prompt import Confidence, Fit, TermHit, TokenizedPrompt
from dyme.concepts.matching.terms import Form, Term
from dyme.concepts.matching.tokens import name_words
from dyme.concepts.matching.vocabulary import (
    ARTICLES,
    DEPICTIONS,
    EPITHETS,
    FUNCTION_WORDS,
    NUMERALS,
    OFFICES,
    SITES,
    TITLES,
    exists,
    is_personal_name,
)
from dyme.concepts.nouns import kinds_of

_CREDIT = re.compile(r"(?:style of|manner of|(?:art|work|painted|painting|inspired|[,.]) by) $")
_STYLE = re.compile(r"(?:['’]s|-)? ?(?:style|inspired|painting)\b")
_VERB = re.compile(r"\w{2,}(?:ing|ed|[^s]s)")


def score_partial_name(prompt: TokenizedPrompt, hit: TermHit) -> Confidence:
    """Score whether a partial name means its concept, by how common it is and how it is used."""
    term = hit.term
    if term.form == Form.WHOLE:
        return Confidence.SURE
    if _in_a_compound(prompt, hit):
        return Confidence.NO
    if term.form == Form.SHORT:
        return _score_short_form(prompt, hit)
    word = term.words
    if hit.fit == Fit.INFLECTED and exists(prompt.texts[hit.first]):  # Hans is not Han
        return Confidence.NO
    person, capital = term.concept.kind == "person", prompt.is_capitalised(hit.first)
    if hit.fit == Fit.EXACT and prompt.is_foreign_word(hit.first):  # roja and паук, or Путин
        return Confidence(capital + (person and term.form == Form.LAST))  # each sign lifts a doubt
    if prompt.beside(hit.last, 1) in SITES:
        return Confidence.NO if _is_shared(term) else Confidence.CANDIDATE
    if _is_shared(term):
        return _score_common_word(prompt, hit)
    if hit.fit == Fit.GLUED:
        return Confidence.SURE
    if is_plain(word):  # mostly a name: "joker, gotham", but not "a joker" or "sonic weapon"
        famous = person and zipf(word) >= 4.5
        sure = (
            famous
            or prompt.beside(hit.first, -1) in (*TITLES, "as")
            or (_starts_a_name(prompt, hit) and ends_a_name(prompt, hit))
        )
    elif term.form == Form.FIRST and hit.fit == Fit.INFLECTED and word.isascii():
        sure = capital or not is_personal_name(word)
    elif is_word(word) or (term.form == Form.FIRST and len(word) < 5):  # "boba tea"
        sure = capital or ends_a_name(prompt, hit)
    else:
        sure = True
    return Confidence.SURE if sure else Confidence.CANDIDATE


def _is_shared(term: Term) -> bool:
    """Whether a one-word partial name is also everyday English, a place, or many people's name."""
    word, person = term.words, term.concept.kind == "person"
    if is_plain(word):
        if word not in word_list("mostly_names") or len(word) < 4 or not term.leaf:
            return True
        if term.form == Form.CORE:
            return False
        return not _is_human(term) or word in word_list("common_names") or word in TITLES
    if is_ordinary(word) or (len(word) <= 3 and zipf(word) >= 3.3):
        return True
    if word in word_list("places") and not is_personal_name(word):
        return True
    if term.form == Form.FIRST and (term.ambiguous or (not person and zipf(word) >= 4)):
        return True
    # A name that many bear and few write about is still a story's own: Minnie, Dora.
    floor = 0 if person else 3.7 if term.form == Form.LAST else 3.4
    return word in word_list("common_names") and zipf(word) >= floor


def _is_human(term: Term) -> bool:
    """Whether a term's concept is a person, by its kind or by starting with a given name."""
    first = term.source.split()[0].lower()
    return term.concept.kind == "person" or is_first_name(first)


def _score_common_word(prompt: TokenizedPrompt, hit: TermHit) -> Confidence:
    """Score a partial name that is also a common word, by cues such as "in the style of Turner"."""
    term, word = hit.term, hit.term.words
    person, capital = term.concept.kind == "person", prompt.is_capitalised(hit.first)
    place = word in word_list("places") and word not in word_list("common_names")
    ends = ends_a_name(prompt, hit)
    if not term.leaf:
        return Confidence.NO if is_ordinary(word) else Confidence.CANDIDATE
    if term.form == Form.LAST:
        if prompt.beside(hit.first, -1) in TITLES and (ends or not is_plain(word)):
            office = _is_human(term) and prompt.beside(hit.first, -1) in OFFICES
            rare = word not in word_list("common_names") and (capital or not is_plain(word))
            return Confidence.SURE if office or rare else Confidence.CANDIDATE
        before = prompt.text[max(0, hit.start - 16) : hit.start].lower()
        credited = (_CREDIT.search(before) and ends) or _STYLE.match(prompt.text, hit.end)
        surname = not is_plain(word) or (word in word_list("common_names") and zipf(word) < 4)
        if credited and (capital or surname) and is_personal_name(word) and not place:
            return Confidence.CANDIDATE if person else Confidence.SURE
    if term.concept.kind != "style" and prompt.is_credited(hit.first):
        return Confidence.NO
    if not is_plain(word) and not place:
        return Confidence.CANDIDATE
    if not (ends and _starts_a_name(prompt, hit)):
        return Confidence.NO
    if place:
        return _score_place_name(prompt, hit)
    named = capital or (not word.endswith("s") and (person or term.form == Form.CORE))
    return Confidence.CANDIDATE if named and zipf(word) < 4.5 + capital / 2 else Confidence.NO


def _score_place_name(prompt: TokenizedPrompt, hit: TermHit) -> Confidence:
    """Score a partial name that is also a place: "Churchill smoking", but not "a house on Mars"."""
    term, word = hit.term, hit.term.words
    before, after = prompt.beside(hit.first, -1), prompt.beside(hit.last, 1)
    if not _is_human(term) or before in FUNCTION_WORDS - {"of", "and", "as", "with"}:
        return Confidence.NO
    # A well-known place is pictured and does things too: "London burning".
    minor = term.form == Form.LAST and is_personal_name(word) and zipf(word) < 4
    acts = after.endswith("ing") or after == "as" or "portrait" in prompt.texts[: hit.first][-2:]
    return Confidence.SURE if minor and acts and not is_plain(word) else Confidence.CANDIDATE


def _score_short_form(prompt: TokenizedPrompt, hit: TermHit) -> Confidence:
    """Score a hit on several of a name's words, such as "Queen Elizabeth" or "van Gogh"."""
    words = hit.term.words.split()
    after = prompt.beside(hit.last, 1)
    *name, ending = name_words(hit.term.source)
    if after in NUMERALS and after not in (*name, ending):
        return Confidence.CANDIDATE  # Queen Elizabeth I
    junior = name == words and ending in NUMERALS  # Sammy Davis
    if junior or words[0] in TITLES or words[-1] in NUMERALS or len(words) > 2:
        return Confidence.SURE
    shared = all(word in word_list("common_names") or is_plain(word) for word in words)
    first_names = hit.term.ambiguous and is_first_name(words[-1])  # Giovanni Battista
    return Confidence.CANDIDATE if shared or first_names else Confidence.SURE


def _in_a_compound(prompt: TokenizedPrompt, hit: TermHit) -> bool:
    """Whether the hit is part of a dictionary compound, such as "kung fu" or "bowie knife"."""
    before, after = prompt.beside(hit.first, -1), prompt.beside(hit.last, 1)
    words = [before, *prompt.texts[hit.first : hit.last + 1], after]
    pairs = (f"{a} {b}" for a, b in pairwise(words) if a and b)
    thing = is_plain(words[-1]) and any(kinds_of(" ".join(words[start:])) for start in (0, 1))
    return thing or not word_list("compounds").isdisjoint(pairs)


def _starts_a_name(prompt: TokenizedPrompt, hit: TermHit) -> bool:
    """Whether the word before a hit allows a name. "A" and "the scent of" suggest a common noun."""
    before = prompt.beside(hit.first, -1)
    if before == "of":
        return prompt.beside(hit.first - 1, -1) in DEPICTIONS
    if before == "the" and hit.term.form == Form.CORE:  # the Hulk
        return hit.term.source.split()[0].lower() in ("the", *EPITHETS)
    return before not in ARTICLES or prompt.beside(hit.last, 1) in DEPICTIONS


def ends_a_name(prompt: TokenizedPrompt, hit: TermHit) -> bool:
    """Whether the word after a hit allows a name. A noun suggests an adjective: "boba tea"."""
    after = prompt.beside(hit.last, 1)
    if after == "of":
        return False
    if after and prompt.is_capitalised(hit.last + 1) and not after.endswith("ing"):  # Star Wars
        return after in FUNCTION_WORDS or after in DEPICTIONS
    if len(after) < 2 or not is_plain(after) or after in FUNCTION_WORDS or after in DEPICTIONS:
        return True
    return bool(_VERB.fullmatch(after)) and not (after.endswith("s") and kinds_of(after))
