"""A picture's signature, which survives resizing and saving again.

A perceptual hash finds candidates, and cannot decide: it gives one value to many pictures that are
mostly backdrop, whatever stands on it. A thumbnail of 16 × 16 decides, by its worst pixel.
"""

import base64
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from PIL import Image

BANDS, BAND_BITS, BAND_ERRORS = 3, 21, 2
"""The hash is indexed in bands. Hashes within 8 bits always have one that differs in 2 or fewer."""
TOLERANCE = 12
"""Levels of 255 by which a pixel of a copy's thumbnail may differ."""
_PACKED = struct.Struct(f">{BANDS}I384s")
TEXT = f"^[A-Za-z0-9_-]{{{_PACKED.size * 4 // 3}}}$"


@dataclass(frozen=True)
class Signature:
    """Hash bands that find a picture's near copies, and a thumbnail that confirms them."""

    bands: tuple[int, ...]
    thumbnail: bytes
    """Luma at 16 × 16 and chroma at 8 × 8, since lossy formats keep less of the colour."""

    @classmethod
    def of(cls, image: Image.Image) -> "Signature":
        import imagehash  # With SciPy, it is slow to import.

        small = image.resize((32, 32), Image.Resampling.LANCZOS, reducing_gap=3)
        bits = imagehash.phash(small).hash.ravel()[1:]  # The first, the mean's, is always set.
        bands = bits.reshape(BANDS, BAND_BITS) @ (1 << np.arange(BAND_BITS))
        luma, blue, red = small.convert("YCbCr").split()
        planes = luma.reduce(2), blue.reduce(4), red.reduce(4)
        return cls(tuple(bands.tolist()), b"".join(plane.tobytes() for plane in planes))

    def as_text(self) -> str:
        """The signature for a URL. It matches TEXT."""
        return base64.urlsafe_b64encode(_PACKED.pack(*self.bands, self.thumbnail)).decode()

    @classmethod
    def from_text(cls, text: str) -> "Signature":
        *bands, thumbnail = _PACKED.unpack(base64.urlsafe_b64decode(text))
        return cls(tuple(band % 2**BAND_BITS for band in bands), thumbnail)

    def probes(self) -> list[list[int]]:
        """For each band, the values that make a stored picture a candidate."""
        flips = [
            sum(1 << bit for bit in bits)
            for errors in range(BAND_ERRORS + 1)
            for bits in combinations(range(BAND_BITS), errors)
        ]
        return [[band ^ flip for flip in flips] for band in self.bands]

    def copies_among(self, thumbnails: Sequence[bytes]) -> dict[int, int]:
        """Map the index of each thumbnail within TOLERANCE of this one to its L1 distance."""
        own = np.frombuffer(self.thumbnail, np.uint8).astype(np.int16)
        errors = np.abs(np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, len(own)) - own)
        near = np.flatnonzero(errors.max(axis=1) <= TOLERANCE)
        return dict(zip(near.tolist(), errors[near].sum(axis=1).tolist(), strict=True))
