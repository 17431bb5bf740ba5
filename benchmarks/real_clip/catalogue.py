"""Everything that the model draws, how it is asked for, and which of it a picture shows."""

from functools import cache

from PIL import Image

from benchmarks.real_clip import STORED
from dyme.demo.catalogue import CatalogueEntry, entries
from dyme.demo.detector import Artwork
from dyme_training.evaluation.suites import CATALOGUE, SHEET

SHORT = ("{}", "a scene with {}", "artwork showing {} at the beach", "a sticker of {}")
LONG = (
    "{}, epic composition, rim light, by an old master, ultra detailed, 8 k, cgsociety",
    "stunning shot of {}, moody atmosphere, film grain, pastel tones, behance hd, 50mm lens",
    "best quality, absurdres, {}, storybook style, soft shadows, gouache, very coherent",
)
"""Templates for measuring. Neither the model nor an adapter is trained on their wording."""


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
