"""A picture as the judge saw it, small enough to keep. A process without torch can import it."""

import io
import zlib
from dataclasses import dataclass
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from dyme_adapters.errors import StoreError

FORMAT = 1
"""The version of an embedding's regions and of every file that holds them."""


@dataclass(frozen=True, eq=False)
class Embedding:
    """One vector for each region of a picture. A picture of one flat colour has no regions."""

    encoder: str
    """The fingerprint of the encoder. No other can read these vectors."""
    boxes: NDArray[np.int32]  # [region, 4]: left, top, right and bottom, in pixels
    vectors: NDArray[np.int8]  # [region, dimension]: only their directions count

    def to_bytes(self) -> bytes:
        return pack(encoder=self.encoder, boxes=self.boxes, vectors=self.vectors)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Embedding":
        """Raises StoreError if the bytes are damaged, or of another format."""
        parts = unpack(data)
        return cls(str(parts["encoder"]), parts["boxes"], parts["vectors"])


def quantised(vectors: NDArray[np.floating]) -> NDArray[np.int8]:
    """Each vector's direction, in one byte a dimension."""
    return np.rint(127 * vectors / np.abs(vectors).max(-1, keepdims=True)).astype(np.int8)


def pack(**parts: object) -> bytes:
    """Named arrays as a compressed .npz file, with the format's version."""
    file, arrays = io.BytesIO(), {name: np.asarray(part) for name, part in parts.items()}
    np.savez_compressed(file, allow_pickle=False, format=FORMAT, **arrays)
    return file.getvalue()


def unpack(data: bytes) -> dict[str, NDArray]:
    """Read what `pack` wrote, or raise StoreError."""
    try:
        parts = dict(np.load(io.BytesIO(data), allow_pickle=False))
        version = int(parts["format"])
    except (BadZipFile, EOFError, KeyError, OSError, ValueError, zlib.error) as error:
        raise StoreError(f"A file of embeddings is damaged: {error}") from error
    if version != FORMAT:
        raise StoreError(f"A file of embeddings has format {version}. Upgrade dyme to read it.")
    return parts
