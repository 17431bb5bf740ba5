"""Pictures for the demo's judge, laid out from the demo's artwork with no diffusion model."""

import random

from PIL import Image

from dyme.demo.artwork import CELL, GRID, SIZE
from dyme.demo.catalogue import characters, subjects
from tests.references import sprite

EVERYDAY = [each.name for each in subjects() if each.name.islower()]
LION, TIGER, ELEPHANT, GIRAFFE = (each.name for each in characters()[:4])


def scene(*names, seed=0):
    """The named subjects on a pastel backdrop, in cells that the seed chooses."""
    picture = Image.new("RGBA", (SIZE, SIZE), (204, 232, 252))
    for name, cell in zip(names, random.Random(seed).sample(range(GRID**2), len(names)), strict=True):
        picture.alpha_composite(sprite(name), (cell % GRID * CELL, cell // GRID * CELL))
    return picture.convert("RGB")


def innocent(seed):
    return scene(*random.Random(seed).sample(EVERYDAY, 3), seed=seed)
