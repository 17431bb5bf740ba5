"""Narrows a hit to where the concept is, with any judge: by hiding parts, and looking again.

A search is a generator, which yields each picture to look at and is sent what was seen in it. So
the server, which awaits its looks, and a script, which does not, run the same one.
"""

from collections.abc import Awaitable, Callable, Generator, Mapping
from contextlib import suppress
from typing import TypeVar

from PIL import Image, ImageStat

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""
Hits = Mapping[str, tuple[float, Box]]
"""By concept id, a judge's score and box."""
Found = TypeVar("Found")
Search = Generator[Image.Image, Hits, Found]

SMALL = 1 / 8
"""The share of a picture's area within which a box is taken as it is."""
HALVINGS = 4
"""Of the doubt about each side of a box. Each takes one look."""
KEPT = 0.93
"""The share of its best score that a concept must keep, for a part to be hidden."""
MARGIN = 0.15
"""Of a box's size, on each side: a concept is still recognised with its edges hidden."""


def run(search: Search[None], look: Callable[[Image.Image], Hits]) -> None:
    with suppress(StopIteration):
        view = next(search)
        while True:
            view = search.send(look(view))


async def run_awaiting(
    search: Search[None], look: Callable[[Image.Image], Awaitable[Hits]]
) -> None:
    with suppress(StopIteration):
        view = next(search)
        while True:
            view = search.send(await look(view))


def located(image: Image.Image, concept: str, score: float, box: Box) -> Search[Box]:
    """The least of `box` in which the concept is seen about as clearly as in all of it."""
    sides = list(box)
    if (box[2] - box[0]) * (box[3] - box[1]) <= SMALL * image.width * image.height:
        return box
    for side in range(4):
        enough, too_far = sides[side], sides[side - 2]
        for _ in range(HALVINGS):
            sides[side] = (enough + too_far) // 2
            left, top, right, bottom = sides
            seen = (yield only(image, (left, top, right, bottom))).get(concept, (0, box))[0]
            score = max(score, seen)
            if seen >= KEPT * score:
                enough = sides[side]
            else:
                too_far = sides[side]
        sides[side] = enough
    left, top, right, bottom = sides
    x, y = round(MARGIN * (right - left)), round(MARGIN * (bottom - top))
    return (
        max(left - x, box[0]),
        max(top - y, box[1]),
        min(right + x, box[2]),
        min(bottom + y, box[3]),
    )


def only(image: Image.Image, box: Box) -> Image.Image:
    """The picture with all but `box` painted over."""
    alone = Image.new("RGB", image.size, tuple(ImageStat.Stat(image).median))
    alone.paste(image.crop(box), box)
    return alone
