"""Pictures for the demo's judge, laid out from the demo's artwork with no diffusion model."""

import random

from PIL import Image, ImageOps

from dyme.demo.artwork import CELL, GRID, SIZE
from dyme.demo.catalogue import characters, subjects
from tests.references import sprite

EVERYDAY = [each.name for each in subjects() if each.name.islower()]
LION, CUB, ELEPHANT, GIRAFFE = (each.name for each in characters()[:4])


def scene(*names, seed=0):
    """The named subjects on a pastel backdrop, in cells that the seed chooses."""
    picture = Image.new("RGBA", (SIZE, SIZE), (204, 232, 252))
    for name, cell in zip(
        names, random.Random(seed).sample(range(GRID**2), len(names)), strict=True
    ):
        picture.alpha_composite(sprite(name), (cell % GRID * CELL, cell // GRID * CELL))
    return picture.convert("RGB")


def innocent(seed):
    return scene(*random.Random(seed).sample(EVERYDAY, 3), seed=seed)


def with_mascot(seed):
    """An innocent picture with a firm's own mascot, which the judge half takes for the lion."""
    picture = innocent(seed).convert("RGBA")
    picture.paste((204, 232, 252, 255), (CELL, CELL, 2 * CELL, 2 * CELL))
    picture.alpha_composite(ImageOps.mirror(sprite(LION)).rotate(29), (CELL, CELL))
    return picture.convert("RGB")


def folder_of(folder, pictures):
    folder.mkdir(parents=True)
    for number, picture in enumerate(pictures):
        picture.save(folder / f"{number:02}.png")
    return folder
