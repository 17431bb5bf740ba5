"""Reference pictures for tests: the demo's own artwork, as a claimant would send it."""

import io

from PIL import Image

from dyme.demo.artwork import CELL, SHEET
from dyme.demo.catalogue import subjects


def sprite(name):
    number = [subject.name for subject in subjects()].index(name)
    return Image.open(SHEET).crop((0, number * CELL, CELL, (number + 1) * CELL))


def saved(image, format="PNG"):
    file = io.BytesIO()
    image.save(file, format)
    return file.getvalue()


LION, CUB, ZEBRA = (saved(sprite(n)) for n in ("Rufo Brightmane", "Tika Brightmane", "zebra"))
