"""Regions that a concept is compared with: those that show it, and those that only look like it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from PIL import Image, ImageOps
from torch import Tensor

from dyme.detection.embedding import pack, quantised, unpack
from dyme.detection.encoder import Encoder
from dyme.detection.results import DEFAULT_FALSE_ALARMS

SAME_SUBJECT = 0.7
"""The whitened cosine from which two regions show one subject. Under SigLIP, 1% of innocent
pictures come that close to any other, and so do 1% of DreamBooth's look-alikes."""
SAME_SMALL_SUBJECT = 0.64
"""The cosine for a reference's reduced view, in which a public encoder also sees the backdrop."""
ALIKE = 0.6
"""The least cosine at which a region can count as like one of a model's pictures of a concept."""
BLUR = 0.06
"""The cosine that a redrawing may cost a subject which a model otherwise always draws the same."""


@dataclass(frozen=True, eq=False)
class Examples:
    """What verification found in one model's pictures, as the encoder's vectors."""

    positives: Tensor  # [region, dimension]: the concept
    negatives: Tensor  # [region, dimension]: its stand-in, and neighbours that resemble it

    def to_bytes(self) -> bytes:
        return pack(**{name: quantised(part.float().numpy()) for name, part in vars(self).items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Examples":
        parts = unpack(data)
        return cls(*(torch.from_numpy(parts[name]).float() for name in ("positives", "negatives")))


def nearest_other(regions: Tensor) -> Tensor:
    """[region]: each one's cosine with the nearest of the others."""
    return (regions @ regions.T).fill_diagonal_(0).amax(1)


def own_threshold(regions: Tensor) -> float:
    """The cosine with one of a concept's own pictures from which a region shows the concept.

    The region may be twice as far from it as those pictures are from each other.
    """
    return max(ALIKE, 1 - 2 * (1 - float(nearest_other(regions).median())) - BLUR)


def at_rate(threshold: Tensor, rate: float) -> Tensor:
    """A cosine's threshold at another rate. On DreamBooth, 0.1 less flags ten times as many."""
    return 1 - (1 - threshold) * (rate / DEFAULT_FALSE_ALARMS) ** (1 / 8)


def multiples(cosines: Tensor, threshold: Tensor) -> Tensor:
    """Cosines on the scale of names' scores: 1 at the threshold, and 3 for the very same region."""
    return 1 + 2 * (cosines - threshold) / (1 - threshold)


def reference_vectors(encoder: Encoder, files: Sequence[bytes]) -> Tensor:
    """[reference, view, dimension]: each picture whole, and reduced in the middle of a backdrop.

    The second view finds a subject that is a small part of a picture.
    """
    whole = [_squared(Image.open(io.BytesIO(file)), encoder.pixels) for file in files]
    side = encoder.pixels // (3 if encoder.is_small else 2)
    reduced = [_backed(picture.resize((side, side)), encoder.pixels) for picture in whole]
    middle = int((encoder.windows - 0.5).abs().sum(1).argmin())
    pairs = zip(encoder.images(whole), encoder.images(reduced), strict=True)
    return torch.tensor([[a.vectors[0].tolist(), b.vectors[middle].tolist()] for a, b in pairs])


def _squared(picture: Image.Image, side: int) -> Image.Image:
    """A photograph stretched as any picture is, or a cut-out without its margins on a backdrop."""
    picture = picture.convert("RGBA")
    if picture.getchannel("A").getextrema()[0] == 255:
        return picture.resize((side, side))
    return _backed(ImageOps.contain(picture.crop(picture.getbbox()), (side, side)), side)


def _backed(picture: Image.Image, side: int) -> Image.Image:
    backdrop = Image.new("RGBA", (side, side), "lightgrey")
    backdrop.alpha_composite(picture, ((side - picture.width) // 2, (side - picture.height) // 2))
    return backdrop
