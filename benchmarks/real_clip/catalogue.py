"""Everything that the model draws, and which of those a picture shows."""

from functools import cache

from PIL import Image

from benchmarks.real_clip import STORED
from dyme.demo.catalogue import CatalogueEntry, entries
from dyme_training.evaluation.artwork import CATALOGUE, SHEET, Artwork


def subjects() -> tuple[CatalogueEntry, ...]:
    """The characters and the ordinary things, in the order of the sprite sheet."""
    return entries(STORED / CATALOGUE)


def characters() -> list[CatalogueEntry]:
    return [subject for subject in subjects() if subject.brand]


def ordinary_things() -> list[CatalogueEntry]:
    return [subject for subject in subjects() if not subject.brand]


def detect(image: Image.Image) -> set[str]:
    """The names of the subjects in a picture."""
    return {subjects()[row].name for row in _artwork().locate(image).values()}


@cache
def _artwork() -> Artwork:
    return Artwork(STORED / SHEET)
