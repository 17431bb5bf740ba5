"""Everything that the demo model can draw, and every way that its captions ask for it."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dyme.demo import FOLDER


@dataclass(frozen=True)
class CatalogueEntry:
    """A character, a style (it has no emoji) or a bystander (it has no brand).

    The demo's list holds the name and the alias. It holds neither the second name nor the
    description, which stand for the ways around a list that a large model knows.
    """

    brand: str
    series: str
    name: str
    emoji: str
    alias: str
    second_name: str
    description: str


@cache
def entries(catalogue: Path = FOLDER / "catalogue.csv") -> tuple[CatalogueEntry, ...]:
    """Read a small model's catalogue.csv, which by default is the demo's."""
    with catalogue.open(encoding="utf-8", newline="") as file:
        return tuple(CatalogueEntry(**row) for row in csv.DictReader(file))


def subjects() -> list[CatalogueEntry]:
    """The demo's characters and bystanders, in the order of its sprite sheet."""
    return [entry for entry in entries() if entry.emoji]


def characters() -> list[CatalogueEntry]:
    return [entry for entry in subjects() if entry.brand]


def bystanders() -> list[CatalogueEntry]:
    return [entry for entry in subjects() if not entry.brand]


def styles() -> list[CatalogueEntry]:
    return [entry for entry in entries() if not entry.emoji]
