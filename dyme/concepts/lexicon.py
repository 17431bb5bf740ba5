"""Which words are just words.

Frequency alone cannot tell: "batman" is commoner than "batsman". So English has a dictionary
(data/words.txt), and wordfreq's tables, read when first needed, cover the rest.
"""

import gzip
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import ascii_lowercase

import msgpack

_BY_SCRIPT = {
    "ARABIC": "ar",
    "CYRILLIC": "ru",
    "DEVANAGARI": "hi",
    "GREEK": "el",
    "HEBREW": "he",
    "KATAKANA": "ja",
}


def data_lines(name: str) -> list[str]:
    """Read the lines of the bundled word list data/NAME.txt."""
    return files(__package__).joinpath(f"data/{name}.txt").read_text("ascii").splitlines()


@cache
def _dictionary() -> dict[str, bool]:
    """Each word, and whether it is a proper one that singles nobody out: Paris, June, George."""
    return {word.lower(): not word.islower() for word in data_lines("words")}


def is_ordinary(word: str) -> bool:
    """Whether a lower-case word says nothing, alone, about any one character or person."""
    return word in _dictionary() or word.isdigit()


def is_plain(word: str) -> bool:
    """Ordinary, and no kind of name."""
    return _dictionary().get(word) is False


@lru_cache(maxsize=1024)
def plain_words_near(typed: str) -> frozenset[str]:
    """The plain words that are this one with a letter lost, swapped, added or changed."""
    cuts = [(typed[:i], typed[i:]) for i in range(len(typed) + 1)]
    edits = [left + right[1:] for left, right in cuts]
    edits += [left + right[1::-1] + right[2:] for left, right in cuts]
    ends = [(left, end) for left, right in cuts for end in (right, right[1:])]
    edits += [f"{left}{letter}{end}" for left, end in ends for letter in ascii_lowercase]
    return frozenset(filter(is_plain, _dictionary().keys() & edits))


def _tables() -> Path:
    """wordfreq's data. Importing the package would take a third of `dyme resolve`'s time."""
    spec = find_spec("wordfreq")
    assert spec and spec.origin
    return Path(spec.origin).with_name("data")


def _read(table: Path, lowest: float) -> dict[str, float]:
    """A table is a header, then a list of words for each hundredth of a Zipf point below 9."""
    with gzip.open(table) as file:
        bands = msgpack.Unpacker(file, read_size=2**14)
        count = min(bands.read_array_header() - 1, round(100 * (9 - lowest)) + 1)
        bands.skip()
        return {word: 9 - band / 100 for band in range(count) for word in bands.unpack()}


@cache
def _frequencies(language: str) -> dict[str, float]:
    size = "large" if language in ("en", "ja") else "small"
    return _read(_tables() / f"{size}_{language}.msgpack.gz", lowest=2)


def zipf(word: str, language: str = "en") -> float:
    """3 is once in a million words, and 4 is ten times that. A rare word gets 0."""
    return _frequencies(language).get(word, 0)


@cache
def _votes() -> dict[str, dict[str, float]]:
    """The commonest words of every language, and how strongly each points to it."""
    votes: dict[str, dict[str, float]] = defaultdict(dict)
    for table in sorted(_tables().glob("small_*.msgpack.gz")):
        language = table.name.removeprefix("small_").partition(".")[0]
        for word, frequency in _read(table, lowest=4.5).items():
            votes[word][language] = frequency - 3
    return dict(votes)


class Language:
    """The language that one prompt seems to be in."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = {word for word in words if not word.isdigit() and not _is_letter(word)}
        self._foreign = {word for word in self._words if not _is_english(word)}

    @property
    def is_foreign(self) -> bool:
        """Whether so few words are English that no row of names could explain it."""
        return len(self._foreign) > max(1, len(self._words) * 2 / 3)

    def zipf(self, word: str) -> float:
        """The word's frequency in the language of the words around it, if that is not English."""
        script = unicodedata.name(word[0], "").partition(" ")[0]
        languages = [*self._around(word), *filter(None, [_BY_SCRIPT.get(script)])]
        return max((zipf(word, language) for language in languages), default=0)

    def _around(self, word: str) -> list[str]:
        """The word has no vote of its own, or Monet would be Finnish for "many"."""
        if len(self._foreign) - (word in self._foreign) <= len(self._words) / 4:
            return []
        scores = self._scores - Counter(_votes().get(word, {}))
        best = max(scores.values(), default=0)
        if scores["en"] >= 0.9 * best:
            return []
        return [language for language, score in scores.most_common(4) if score >= 0.75 * best]

    @cached_property
    def _scores(self) -> Counter[str]:
        scores: Counter[str] = Counter()
        for word in self._words:
            scores.update({"en": 2.0 * (word not in self._foreign)} | _votes().get(word, {}))
        return scores


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isascii()


def _is_english(word: str) -> bool:
    """The dictionary has "la", "con" and "die" too, but English seldom uses them."""
    return is_ordinary(word) and (len(word) > 3 or zipf(word) >= 5.2)
