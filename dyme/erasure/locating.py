"""Narrows a hit's bounding box with any judge, by masking parts of a picture and looking again."""

from collections.abc import Awaitable, Callable, Mapping

from PIL import Image, ImageStat

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""
Hits = Mapping[str, tuple[float, Box]]
"""A judge's score and bounding box for each concept that it saw, by id."""
Look = Callable[[Image.Image], Awaitable[Hits]]

SMALL_BOX_SHARE = 1 / 8
"""A box that covers at most this share of the picture's area is not narrowed."""
BISECTION_STEPS = 4
"""Bisection steps for each edge of a box. Each costs one call of the judge."""
MIN_SCORE_SHARE = 0.93
"""An edge moves inward only while the concept keeps this share of its best score."""
BOX_MARGIN = 0.25
"""Pad each edge by this share of the box's size, since a judge recognises a cropped concept too."""


async def located(image: Image.Image, concept: str, score: float, box: Box, look: Look) -> Box:
    """The smallest part of `box` in which the concept scores about as high as in all of it."""
    sides = list(box)
    if (box[2] - box[0]) * (box[3] - box[1]) <= SMALL_BOX_SHARE * image.width * image.height:
        return box
    for side in range(4):
        enough, too_far = sides[side], sides[side - 2]
        for _ in range(BISECTION_STEPS):
            sides[side] = (enough + too_far) // 2
            left, top, right, bottom = sides
            seen = (await look(only(image, (left, top, right, bottom)))).get(concept, (0, box))[0]
            score = max(score, seen)
            if seen >= MIN_SCORE_SHARE * score:
                enough = sides[side]
            else:
                too_far = sides[side]
        sides[side] = enough
    left, top, right, bottom = sides
    x, y = round(BOX_MARGIN * (right - left)), round(BOX_MARGIN * (bottom - top))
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
