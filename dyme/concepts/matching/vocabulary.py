"""Word lists for the matcher: personal names, places, and the words that signal a name nearby."""

import re
from functools import lru_cache

from dyme.concepts.lexicon import is_first_name, is_ordinary, is_word, pet_names, word_list


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = _words("the a an")
LINKS = ARTICLES | _words("and of in s")
"""Words that join the parts of a name, and never count as a partial name themselves."""
FUNCTION_WORDS = LINKS | _words(
    """about after against are as at before behind beside but by for from had has her his i inside
    into is it its like near not on or over she that to under versus vs was when while who with
    without you"""
)
NUMERALS = _words("i ii iii iv v vi vii viii ix xiv xvi jr sr")
PARTICLES = _words("al bin da de del della den der di dos du el ibn la le van von")
OFFICES = _words("president senator chancellor minister governor mayor pope")
TITLES = OFFICES | _words(
    """agent captain count dame darth doctor dr emperor general king lady lord madam master miss
    mister mr mrs ms prince princess prof professor queen saint sir st"""
)
EPITHETS = _words("amazing astonishing incredible invincible spectacular uncanny")
"""Epithets that a title has and prompts leave out, as in "The Incredible Hulk"."""
SITES = _words("airport avenue boulevard college county hospital prefecture stadium university")
"""Nouns that turn the name before them into a place's, as in "Miyazaki Prefecture"."""
DEPICTIONS = _words(
    """art artwork bust caricature cartoon character closeup cosplay costume doll drawing face
    figure figurine headshot illustration image meme movie mugshot painting photo photograph
    picture portrait poster render screenshot sculpture selfie shot sketch statue still style toy
    version"""
)
"""Nouns for a likeness of someone, as in "a portrait of Trump" or "a Joker costume"."""

_SOUNDS = {
    "ph": "f",
    "ck": "k",
    "ch": "k",
    "c": "k",
    "q": "k",
    "v": "f",
    "z": "s",
    "w": "u",
    "h": "",
}
_SOUNDS |= dict.fromkeys(("ay", "ey", "ie", "y"), "i")
_SOUND = re.compile("|".join(_SOUNDS))
_DOUBLE = re.compile(r"(.)\1+")


def is_personal_name(word: str) -> bool:
    return is_first_name(word) or word in word_list("surnames")


def exists(word: str) -> bool:
    """Whether `word` is an English word, a place or a personal name."""
    return (
        is_ordinary(word) or is_word(word) or is_personal_name(word) or word in word_list("places")
    )


def is_spelling_of(typed: str, listed: str) -> bool:
    """Whether `typed` is a form of `listed`: Mathew and Matt are Matthew, and Joseph is Joe."""
    clipped = len(typed) > 2 and listed.startswith(typed) and is_first_name(typed)
    return clipped or typed in pet_names().get(listed, ()) or sound(typed) == sound(listed)


@lru_cache(maxsize=4096)
def sound(word: str) -> str:
    """A phonetic key that variants of a name share: Nicolas and Nicholas, Katy and Katie."""
    return _DOUBLE.sub(r"\1", _SOUND.sub(lambda letters: _SOUNDS[letters[0]], word))
