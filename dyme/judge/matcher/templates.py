"""What the matcher keeps of a reference picture, and how like it a crop is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from dyme.demo import artwork
from dyme.judge.hit import Box
from dyme.judge.matcher.encoder import Features, ImageEncoder
from dyme.judge.matcher.regions import CORE, WHOLE, framed, heat_map, hottest

REFERENCE_PATCHES, CROP_PATCHES = 16, 12
"""Along a side, when a reference's subject is sought, and when any crop is compared."""
PARTS = 48
COARSE = 32
"""The pixels of a reference's blurred copy, which stands for it in crops of up to twice that."""
COLOUR_TOLERANCE = 0.2
SHARE = 0.385
"""The least that a threshold lies from its cohort's likeness towards 1: `benchmarks.references`."""
COPY = 0.9
"""The share from which two references are one picture, and do not show how it varies."""
COMPARED = 16
"""The most references of a concept that are compared with each other."""
BACKDROP = (200, 200, 200)


class Template(NamedTuple):
    """One crop of a reference's subject."""

    whole: Tensor  # [embedding]
    patches: Tensor  # [part, embedding]: those that belong most to the subject
    colours: Tensor  # [part, 3]
    coarse: bool
    rival: float = 0
    """Its likeness to the likest tenth of the cohort."""
    share: float = SHARE
    """How far its threshold lies from `rival` towards 1."""

    @property
    def lowest_threshold(self) -> float:
        return self.rival + SHARE * (1 - self.rival)

    def score(self, crop: "Features | Template") -> float:
        """0 for a crop that is only as like it as its rivals, and 1 at the threshold."""
        return (self.likeness(crop) - self.rival) / (1 - self.rival) / self.share

    def likeness(self, crop: "Features | Template") -> float:
        """Half by the whole, and half by each patch's likest, if that has its colour."""
        cosines, places = (self.patches @ crop.patches.T).max(1)
        shifts = (self.colours - crop.colours[places]).norm(dim=1)
        by_parts = (cosines * (-shifts / COLOUR_TOLERANCE).exp()).mean()
        return float(self.whole @ crop.whole + by_parts) / 2


def calibrated(references: Sequence[Sequence[Template]]) -> list[Template]:
    """A concept's templates, with thresholds halfway up to what its references score on each other.

    A subject that looks much the same in all of them has look-alikes that come as close.
    """
    sharp = [[each for each in own if not each.coarse] for own in references[:COMPARED]]
    levels = []
    for own in sharp:
        shares = (SHARE * max(a.score(b) for a in other for b in own) for other in sharp)
        levels += sorted(share for share in shares if share < COPY)[-1:]
    share = max(SHARE, (SHARE + min(levels, default=0)) / 2)
    return [each._replace(share=share) for own in references for each in own]


def templates_of(
    reference: Image.Image, encode: ImageEncoder, cohort: Sequence[Features]
) -> list[Template]:
    """The subject and its core, each sharp and blurred, with their thresholds."""
    picture = _square(reference)
    (seen,), everything = encode([picture], REFERENCE_PATCHES), Box(0, 0, *picture.size)
    heat = heat_map(picture.size, [everything], _saliency(seen)[None])
    frames = {framed(hottest(heat, picture.size, level), picture.size) for level in (WHOLE, CORE)}
    sharp = [picture.crop(frame) for frame in sorted(frames)]
    blurred = [crop.resize((COARSE, COARSE)) for crop in sharp]
    found = []
    for number, crop in enumerate(encode(sharp + blurred, CROP_PATCHES)):
        best = _saliency(crop).topk(PARTS).indices
        template = Template(
            crop.whole, crop.patches[best], crop.colours[best], number >= len(sharp)
        )
        rival = float(torch.tensor([*map(template.likeness, cohort)]).quantile(0.9))
        found.append(template._replace(rival=rival))
    return found


def cohort_of(encode: ImageEncoder) -> list[Features]:
    """Unrelated drawings. An encoder finds all drawings alike, so theirs is a higher threshold."""
    sheet, cell = Image.open(artwork.SHEET), artwork.CELL
    tops = range(0, sheet.height, 4 * cell)
    return encode([_square(sheet.crop((0, y, cell, y + cell))) for y in tops], CROP_PATCHES)


def _square(picture: Image.Image) -> Image.Image:
    """A picture less its transparent margins, in the middle of a plain square."""
    picture = picture.convert("RGBA")
    picture = picture.crop(picture.getbbox())
    side = max(picture.size)
    padded = ImageOps.pad(picture, (side, side), color=(0, 0, 0, 0))
    return Image.alpha_composite(Image.new("RGBA", padded.size, BACKDROP), padded).convert("RGB")


def _saliency(square: Features) -> Tensor:
    """[patch]: how much more each is like what the encoder attends to than like the border."""
    side = math.isqrt(len(square.patches))
    inner = F.pad(torch.ones(side - 2, side - 2), (1, 1, 1, 1)).flatten()
    subject, border = (F.normalize(w, p=1, dim=0) for w in (square.attention * inner, 1 - inner))
    return square.patches @ ((subject - border) @ square.patches)
