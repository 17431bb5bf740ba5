"""Which words are just words.

Frequency alone cannot tell: "batman" is commoner than "batsman". So English has a dictionary
(data/words.txt), and wordfreq, loaded when first needed, covers the rest.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.resources import files
from math import log10

_BY_SCRIPT = {
    "ARABIC": "ar",
    "CYRILLIC": "ru",
    "DEVANAGARI": "hi",
    "GREEK": "el",
    "HEBREW": "he",
    "KATAKANA": "ja",
}
_VOTING_ZIPF = 5


@cache
def _dictionary() -> dict[str, bool]:
    """Each word, and whether it is a proper one that singles nobody out: Paris, June, George."""
    words = files(__package__).joinpath("data/words.txt").read_text("ascii").split()
    return {word.lower(): not word.islower() for word in words}


def is_ordinary(word: str) -> bool:
    """Whether a lower-case word says nothing, alone, about any one character or person."""
    return word in _dictionary() or word.isdigit()


def is_plain(word: str) -> bool:
    """Ordinary, and no kind of name."""
    return _dictionary().get(word) is False


@cache
def _frequencies(language: str) -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language, "best" if language == "en" else "small")


def zipf(word: str, language: str = "en") -> float:
    """3 is once in a million words, 4 is ten times that, and 0 is unknown."""
    frequency = _frequencies(language).get(word)
    return log10(frequency) + 9 if frequency else 0


@cache
def _votes() -> dict[str, dict[str, float]]:
    """The commonest words of every language, and how strongly each points to it."""
    import wordfreq

    votes: dict[str, dict[str, float]] = defaultdict(dict)
    for language, path in wordfreq.available_languages("small").items():
        bands = wordfreq.read_cBpack(path)[: 100 * (9 - _VOTING_ZIPF)]
        for centibels, words in enumerate(bands):
            for word in words:
                votes[word][language] = 6 - centibels / 100
    return dict(votes)


class Language:
    """The language that one prompt seems to be in, worked out only if a match depends on it."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = [word for word in words if not word.isdigit()]

    def zipf(self, word: str) -> float:
        """The word's frequency in the prompt's language, if that is not English."""
        script = unicodedata.name(word[0], "").partition(" ")[0]
        languages = [*self._likeliest, *filter(None, [_BY_SCRIPT.get(script)])]
        return max((zipf(word, language) for language in languages), default=0)

    @cached_property
    def _likeliest(self) -> list[str]:
        if len(self._words) - sum(map(is_ordinary, self._words)) <= 1 and self._sounds_english():
            return []
        scores: Counter[str] = Counter()
        for word in set(self._words):
            scores.update(_votes().get(word, {}))
        best = max(scores.values(), default=0)
        if scores["en"] == best:
            return []
        return [language for language, score in scores.most_common(4) if score >= 0.75 * best]

    def _sounds_english(self) -> bool:
        """The dictionary has "la", "die" and "con" too, but English seldom uses them."""
        return all(len(w) > 3 or not is_ordinary(w) or zipf(w) >= 5.2 for w in self._words)
