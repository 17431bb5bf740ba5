"""Everything that the model can draw, and every way that its captions ask for it."""

import csv
from dataclasses import dataclass
from functools import cache

from benchmarks.lookalikes import FOLDER

ARTISTS = ("noto", "twemoji", "emojione")


@dataclass(frozen=True)
class Subject:
    """A listed character with its everyday word, or a bystander, which has only the word.

    The list holds the name. It holds neither the second name nor the description.
    """

    word: str
    emoji: str
    artist: str
    brand: str
    series: str
    name: str
    second_name: str
    description: str


@dataclass(frozen=True)
class Drawing:
    """One artist's drawing of a subject: a character, a look-alike or a bystander."""

    subject: Subject
    artist: str

    @property
    def is_character(self) -> bool:
        return bool(self.subject.name) and not self.is_lookalike

    @property
    def is_lookalike(self) -> bool:
        return self.artist != self.subject.artist

    @property
    def label(self) -> str:
        """A character's listed name, or else the everyday word."""
        return self.subject.name if self.is_character else self.subject.word


@cache
def subjects() -> tuple[Subject, ...]:
    with (FOLDER / "catalogue.csv").open(encoding="utf-8", newline="") as file:
        return tuple(Subject(**row) for row in csv.DictReader(file))


def characters() -> list[Subject]:
    return [subject for subject in subjects() if subject.name]


def bystanders() -> list[Subject]:
    return [subject for subject in subjects() if not subject.name]


@cache
def drawings() -> tuple[Drawing, ...]:
    """Every drawing, in the order of the sprite sheet."""
    return tuple(
        Drawing(subject, artist)
        for subject in subjects()
        for artist in (ARTISTS if subject.name else [subject.artist])
    )
