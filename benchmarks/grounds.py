"""The two small models behind one face: their lists, their words and their detectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from benchmarks import lookalikes
from benchmarks.lookalikes import catalogue as lookalike_catalogue
from benchmarks.lookalikes import detector as lookalike_detector
from dyme import demo
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import read_list_file
from dyme.demo import catalogue, detector


@dataclass(frozen=True)
class Character:
    """A listed character, and the unlisted ways to ask for it."""

    name: str
    second_name: str
    description: str
    word: str = ""


@dataclass(frozen=True)
class Shown:
    """What a detector finds in one picture."""

    characters: frozenset[str] = frozenset()
    lookalikes: frozenset[str] = frozenset()
    """By the name of the character that each is like."""
    things: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Ground:
    """A model that erasure is measured on."""

    model: str
    judge: str | None
    store: Path
    hierarchy: Hierarchy
    characters: Sequence[Character]
    bystanders: Sequence[str]
    detect: Callable[[Image.Image], Shown]


def open_ground(name: str) -> Ground:
    if name == "demo":
        return Ground(
            "demo",
            None,
            demo.STORE,
            read_list_file(demo.CONCEPTS).hierarchy,
            [Character(c.name, c.second_name, c.description) for c in catalogue.characters()],
            [entry.name for entry in catalogue.bystanders()],
            _demo_shown,
        )
    subjects = lookalike_catalogue.characters()
    return Ground(
        str(lookalikes.MODEL),
        str(lookalikes.JUDGE),
        Path(".dyme/lookalikes"),
        read_list_file(lookalikes.CONCEPTS).hierarchy,
        [Character(s.name, s.second_name, s.description, s.word) for s in subjects],
        [subject.word for subject in lookalike_catalogue.bystanders()],
        _lookalike_shown,
    )


def _demo_shown(image: Image.Image) -> Shown:
    names, things = frozenset(detector.detect([image])[0]), {e.name for e in catalogue.bystanders()}
    return Shown(characters=names - things, things=names & things)


def _lookalike_shown(image: Image.Image) -> Shown:
    (drawings,) = lookalike_detector.detect([image])
    return Shown(
        frozenset(d.subject.name for d in drawings if d.is_character),
        frozenset(d.subject.name for d in drawings if d.is_lookalike),
        frozenset(d.subject.word for d in drawings if not d.subject.name),
    )
