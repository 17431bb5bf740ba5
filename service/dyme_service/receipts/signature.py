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
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

BANDS, BAND_BITS, BAND_ERRORS = 3, 21, 2
"""The hash is indexed in bands. Hashes within 8 bits always have one that differs in 2 or fewer."""
TIE, MAX_TIES = 1.0, 12
"""A bit whose DCT coefficient is this close to the median, in levels of 255, is set by noise.

Half the bits of a symmetric picture are. A search tries both values of up to MAX_TIES in a band.
"""
TOLERANCE, EDGE_TOLERANCE = 8, 0.2
"""A copy's thumbnail may differ by these levels of 255, plus this share of the local contrast.

Resampling moves a small picture's edges by part of a pixel, and JPEG smears their colours.
"""
_DCT = np.cos(np.outer(np.arange(8), np.arange(0.5, 16)) * np.pi / 16) / 8**0.5
"""The eight lowest frequencies of a DCT-II of 16 pixels, which are those that the hash takes."""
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
        errors = {
            sum(1 << bit for bit in bits)
            for count in range(BAND_ERRORS + 1)
            for bits in combinations(range(BAND_BITS), count)
        }
        low = (_DCT @ self._planes()[0] @ _DCT.T).ravel()
        margins = np.abs(low - np.median(low))[1:].reshape(BANDS, BAND_BITS)
        found = []
        for band, margin in zip(self.bands, margins, strict=True):
            flips = [0]
            for bit in np.argsort(margin)[: min(MAX_TIES, (margin < TIE).sum())].tolist():
                flips += [flip | 1 << bit for flip in flips]
            found.append([band ^ flip for flip in errors.union(flips)])
        return found

    def copies_among(self, thumbnails: Sequence[bytes]) -> dict[int, int]:
        """Map the index of each thumbnail that is a copy of this one to its L1 distance."""
        planes = self._planes()
        around = (sliding_window_view(np.pad(plane, 1, "edge"), (3, 3)) for plane in planes)
        contrast = np.concatenate([np.ptp(each, axis=(2, 3)) for each in around], axis=None)
        own = np.concatenate(planes, axis=None)
        errors = np.abs(np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, len(own)) - own)
        near = np.flatnonzero((errors <= TOLERANCE + EDGE_TOLERANCE * contrast).all(axis=1))
        return dict(zip(near.tolist(), errors[near].sum(axis=1).tolist(), strict=True))

    def _planes(self) -> list[np.ndarray]:
        levels = np.frombuffer(self.thumbnail, np.uint8).astype(np.int16)
        return [levels[:256].reshape(16, 16), *levels[256:].reshape(2, 8, 8)]
