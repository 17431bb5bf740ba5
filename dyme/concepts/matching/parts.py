"""When one word of a name stands for all of it: Picasso does, and Kevin does not."""

import re

from dyme.concepts.lexicon import is_plain, zipf
from dyme.concepts.matching.prompt import TokenizedPrompt
from dyme.concepts.matching.terms import Form, Term
from dyme.concepts.matching.tokens import fold

_CREDIT = re.compile(r"(?:style of|manner of|(?:art|work|painted|painting|inspired|[,.]) by) $")
_STYLE = re.compile(r"(?:['’]s|-)? ?(?:style|inspired|painting)\b")
_SUBJECT = re.compile(r"['’]s\b| (?:at|in|on|as|is|with|\w+ing)\b|$")


def stands_for_the_name(reading: TokenizedPrompt, index: int, term: Term) -> bool:
    if term.form == Form.WHOLE:
        return True
    if term.form == Form.CUED:
        return _is_cued(reading, index, term)
    frequency = zipf(term.key)
    if (len(term.key) <= 3 and frequency >= 3.3) or reading.is_foreign_word(index):  # von, roja
        return False
    if term.form == Form.PIECE:  # Mickey Rourke is someone else
        return frequency < 4 and not (frequency >= 3 and _in_a_name(reading, index, term, +1))
    return not (frequency >= 3.8 and _in_a_name(reading, index, term, -1))  # so is Michelle Obama


def _is_cued(reading: TokenizedPrompt, index: int, term: Term) -> bool:
    """A surname that is also a word needs its capital, and to be used as a name is."""
    if not reading.is_capitalised(index) or any(
        _in_a_name(reading, index, term, s) for s in (-1, 1)
    ):
        return False
    prompt, word = reading.prompt, reading.words[index]
    before = prompt[max(0, word.start - 16) : word.start].lower()
    if _CREDIT.search(before) or _STYLE.match(prompt, word.end):
        return True
    is_person = term.concept.kind == "person"
    after_article = index > 0 and reading.texts[index - 1] in ("a", "an", "the")
    return is_person and not after_article and bool(_SUBJECT.match(prompt, word.end))


def _in_a_name(reading: TokenizedPrompt, index: int, term: Term, side: int) -> bool:
    """Whether the word on that side is a name, and none of this concept's."""
    other = index + side
    if not 0 <= other < len(reading.words) or reading.gap(max(index, other)) != " ":
        return False
    text = reading.texts[other]
    if not reading.is_capitalised(other) or is_plain(text):
        return False
    return text not in fold(" ".join((*term.concept.path, *term.concept.aliases)))
