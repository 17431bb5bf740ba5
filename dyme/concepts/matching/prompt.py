"""A prompt split into words, and a place in it where a listed name was found."""

import unicodedata
from enum import IntEnum
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from dyme.concepts.lexicon import Language, is_ordinary, zipf
from dyme.concepts.matching.terms import Term
from dyme.concepts.matching.tokens import prompt_words


class Fit(IntEnum):
    """How the typed words differ from a term's, from the least to the most."""

    EXACT = 0
    PLURAL = 1
    ONE_SLIP = 2
    TWO_SLIPS = 3
    GLUED = 4


class Hit(NamedTuple):
    """A term, and the characters of the prompt that match it."""

    start: int
    end: int
    term: Term
    fit: Fit

    @property
    def is_typo(self) -> bool:
        return self.fit in (Fit.ONE_SLIP, Fit.TWO_SLIPS)


class TokenizedPrompt:
    """A prompt's words, with how each was typed and how common it is."""

    def __init__(self, prompt: str) -> None:
        self.prompt = prompt
        self.words = prompt_words(prompt)
        self.texts = [word.text for word in self.words]
        self.letters = "".join(self.texts)
        self.offsets = [0, *accumulate(map(len, self.texts))]
        """Where each word starts in `letters`, and where the last one ends."""
        self._foreign: dict[str, float] = {}

    def typed(self, index: int) -> str:
        return self.prompt[self.words[index].start : self.words[index].end]

    def is_capitalised(self, index: int) -> bool:
        typed = self.typed(index)
        return typed[0].isupper() and not typed.isupper()

    def gap(self, index: int) -> str:
        """What stands between a word and the one before it."""
        return self.prompt[self.words[index - 1].end : self.words[index].start]

    def hit(self, first: int, last: int, term: Term, fit: Fit) -> Hit:
        return Hit(self.words[first].start, self.words[last].end, term, fit)

    def english_zipf(self, index: int) -> float:
        return max(zipf(self.texts[index]), zipf(self._spelt(index)))

    def foreign_zipf(self, index: int) -> float:
        if (word := self._spelt(index)) not in self._foreign:
            self._foreign[word] = self._language.zipf(word)
        return self._foreign[word]

    def is_common(self, index: int) -> bool:
        """Whether the word is one that people mean to type, in English or the prompt's language."""
        return (
            is_ordinary(self.texts[index])
            or self.english_zipf(index) >= 2.5
            or self.foreign_zipf(index) >= 3
        )

    def is_foreign_word(self, index: int) -> bool:
        """Names are about as frequent in every language. A word is far more so in its own."""
        frequency = self.foreign_zipf(index)
        bar = 3.3 if self.typed(index).islower() else 4
        return frequency >= bar and frequency >= self.english_zipf(index) + 1.2

    @cached_property
    def _language(self) -> Language:
        return Language([self._spelt(index) for index in range(len(self.words))])

    def _spelt(self, index: int) -> str:
        return unicodedata.normalize("NFKC", self.typed(index)).casefold()
