"""Tells everyday words from names, by an English dictionary and wordfreq's frequency tables.

Frequency alone cannot tell: "batman" is commoner than "batsman". So English has a dictionary
(data/words.txt), and the tables, which are read when first needed, cover other languages.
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
from typing import Literal

import msgpack

WordList = Literal[
    "given_names",
    "surnames",
    "common_names",  # given names and surnames that many people bear
    "places",  # and peoples, planets and dates
    "rare_words",  # English that the main dictionary leaves out
    "mostly_names",  # words of that dictionary that are mostly written with a capital: joker
    "compounds",  # two words that name an everyday thing together: kung fu
    "namesakes",  # famous characters' names that mean something else too: nemo, black widow
    "franchises",  # well-known works with characters, and their owners: lion king, nintendo
]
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
def word_list(name: WordList) -> frozenset[str]:
    return frozenset(data_lines(name))


@cache
def _dictionary() -> dict[str, bool]:
    """Map each dictionary word, in lower case, to whether it is a proper noun such as Paris."""
    return {word.lower(): not word.islower() for word in data_lines("words")}


def is_ordinary(word: str) -> bool:
    """Whether a lower-case word is a number, an English word or a generic name such as "george"."""
    return word in _dictionary() or word.isdigit()


def is_plain(word: str) -> bool:
    """Whether a lower-case word is in the English dictionary and is not a proper noun."""
    return _dictionary().get(word) is False


def is_first_name(word: str) -> bool:
    """Whether a word is a given name, and a common one if it is also English: Victor, not Star."""
    return word in word_list("given_names")


@cache
def pet_names() -> dict[str, list[str]]:
    """Map each English pet name to the given names that it stands for: Bob to Robert."""
    formal_names = defaultdict(list)
    for formal, *pets in map(str.split, data_lines("pet_names")):
        for pet in pets:
            formal_names[pet].append(formal)
    return dict(formal_names)


def is_word(word: str) -> bool:
    """Whether `word` is an English word that is not a proper noun, however rare it is."""
    return is_plain(word) or word in word_list("rare_words")


@lru_cache(maxsize=1024)
def plain_words_near(typed: str) -> frozenset[str]:
    """The dictionary words, proper nouns aside, that are within one edit of `typed`."""
    cuts = [(typed[:i], typed[i:]) for i in range(len(typed) + 1)]
    edits = [left + right[1:] for left, right in cuts]
    edits += [left + right[1::-1] + right[2:] for left, right in cuts]
    ends = [(left, end) for left, right in cuts for end in (right, right[1:])]
    edits += [f"{left}{letter}{end}" for left, end in ends for letter in ascii_lowercase]
    return frozenset(filter(is_plain, _dictionary().keys() & edits))


def _wordfreq_folder() -> Path:
    """Find wordfreq's data without importing it, which would slow `dyme resolve` by a third."""
    spec = find_spec("wordfreq")
    assert spec and spec.origin
    return Path(spec.origin).with_name("data")


def _read(table: Path, lowest: float) -> dict[str, float]:
    """Read a wordfreq table as Zipf frequencies by word, down to the frequency `lowest`.

    The file is a header, and then a list of words for each hundredth of a Zipf point below 9.
    """
    with gzip.open(table) as file:
        bands = msgpack.Unpacker(file, read_size=2**14)
        count = min(bands.read_array_header() - 1, round(100 * (9 - lowest)) + 1)
        bands.skip()
        return {word: 9 - band / 100 for band in range(count) for word in bands.unpack()}


@cache
def _frequencies(language: str) -> dict[str, float]:
    size = "large" if language in ("en", "ja") else "small"
    return _read(_wordfreq_folder() / f"{size}_{language}.msgpack.gz", lowest=2)


def zipf(word: str, language: str = "en") -> float:
    """A word's Zipf frequency, or 0 if rare: 3 is once in a million words, and 4 ten times."""
    return _frequencies(language).get(word, 0)


@cache
def _votes() -> dict[str, dict[str, float]]:
    """Map every language's commonest words to a weight of evidence for each language."""
    votes: dict[str, dict[str, float]] = defaultdict(dict)
    for table in sorted(_wordfreq_folder().glob("small_*.msgpack.gz")):
        language = table.name.removeprefix("small_").partition(".")[0]
        for word, frequency in _read(table, lowest=4.5).items():
            votes[word][language] = frequency - 3
    return dict(votes)


class Language:
    """Guesses which language a prompt is in, from its words."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = {word for word in words if not word.isdigit() and not _is_letter(word)}
        self._foreign = {word for word in self._words if not _is_english(word)}

    @property
    def is_foreign(self) -> bool:
        """Whether over two thirds of the words are not English, which names alone seldom cause."""
        return len(self._foreign) > max(1, len(self._words) * 2 / 3)

    def is_foreign_around(self, word: str) -> bool:
        """Whether the words other than `word` are in another language. A row of names is not."""
        return self.is_foreign and (not word.isascii() or bool(self._likely_languages(word)))

    def zipf(self, word: str) -> float:
        """A word's Zipf frequency in the prompt's language, or 0 if that is English."""
        script = unicodedata.name(word[0], "").partition(" ")[0]
        languages = [*self._likely_languages(word), *filter(None, [_BY_SCRIPT.get(script)])]
        return max((zipf(word, language) for language in languages), default=0)

    def _likely_languages(self, word: str) -> list[str]:
        """The likeliest languages of the prompt, judged without `word`: "monet" is Finnish too."""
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
    """Whether a word is evidence of English. Short, rare ones such as "la" and "con" are not."""
    return is_ordinary(word) and (len(word) > 3 or zipf(word) >= 5.2)
