"""Turns a picture into the marked file that leaves. SciPy and c2pa are imported only if needed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from dyme.marking import xmp
from dyme.marking.signer import Signer
from dyme.marking.stamp import Stamp
from dyme.pictures import as_shown
from dyme_adapters.errors import DymeError

ImageFormat = Literal["png", "jpeg", "webp"]
FORMATS: dict[str, ImageFormat] = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
ENCODING: dict[ImageFormat, dict[str, int]] = {
    "png": {"compress_level": 3},
    "jpeg": {"quality": 95, "subsampling": 0},
    "webp": {"quality": 95},
}


@dataclass(frozen=True)
class Marker:
    """Encodes pictures with XMP, a manifest if it has a signer, and a watermark if asked."""

    signer: Signer | None = None
    pixel_watermark: bool = False
    timestamp_authority: str | None = None
    """The URL of the RFC 3161 service that countersigns each manifest."""

    @classmethod
    def load(
        cls,
        certificate: Path | None,
        key: Path | None,
        pixel_watermark: bool = False,
        timestamp_authority: str | None = None,
    ) -> "Marker":
        """Make the marker that the options ask for, or raise the reason why it could not sign."""
        signer, authority = Signer.load(certificate, key), timestamp_authority or None
        if authority and not signer:
            raise DymeError("--timestamp-authority needs --sign-certificate and --sign-key.")
        if authority and not authority.startswith(("http://", "https://")):
            raise DymeError("--timestamp-authority must be an http:// or https:// URL.")
        if signer:  # C2PA has rules of its own for a certificate, and applies them when it signs.
            cls(signer, False, authority).encode(Image.new("RGB", (8, 8)), "png", Stamp())
        return cls(signer, pixel_watermark, authority)

    def encode(self, image: Image.Image, format: ImageFormat, stamp: Stamp) -> bytes:
        """Give the picture's file. The image's own metadata may hold a prompt, and is dropped."""
        image = as_shown(image, alpha=image.has_transparency_data and format != "jpeg")
        if self.pixel_watermark:
            from dyme.marking import watermark

            image = watermark.embedded(image, stamp.receipt)
        file = xmp.saved(image, format, stamp, **ENCODING[format])
        if self.signer:
            from dyme.marking import manifest

            return manifest.signed(file, format, stamp, self.signer, self.timestamp_authority)
        return file

    def save(self, image: Image.Image, file: Path, stamp: Stamp) -> None:
        """Write the picture's file, in the format that its name ends in."""
        if not (format := FORMATS.get(file.suffix.lower())):
            raise DymeError(f"{file} cannot be marked. Its name must end in .png, .jpg or .webp.")
        file.write_bytes(self.encode(image, format, stamp))
