"""Decodes untrusted picture files within size limits, upright and in sRGB."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pi_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import TILELENGTH, TILEWIDTH

from dyme.aspect_ratio import MAX_ASPECT_RATIO, within_aspect_ratio
from dyme_adapters.errors import DymeError

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "TIFF", "BMP")
"""The formats that are accepted. Pillow reads many more, some by running other programs."""
_WITH_THUMBNAILS = ("MPO", "HEIF")
"""Formats whose extra frames are a phone's depth map or preview, and not an animation."""
_TILE_PIXELS = 1024 * 1024
"""The largest tile that a TIFF of any size may have. A tile is decoded whole, with its padding."""


class BadPicture(DymeError):
    """A picture that cannot be read, with its name and the cause."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")
        self.param = name
        """The name of the request's field, or of the file, that held the picture."""


class PictureTooLarge(BadPicture):
    """The picture is past one of its `PictureLimits`."""


@dataclass(frozen=True)
class PictureLimits:
    """Upper limits on one picture's file size and pixels."""

    max_bytes: int = 20 * 2**20
    max_pixels: int = 50_000_000


_LIMITS = PictureLimits()


def picture_bytes(path: Path, limits: PictureLimits = _LIMITS) -> bytes:
    """Read a file up to one byte past the size limit, so that `read_picture` can refuse it."""
    try:
        with path.open("rb") as file:
            return file.read(limits.max_bytes + 1)
    except OSError as error:
        raise BadPicture(str(path), f"{error.strerror}. Check the path.") from None


def picture_size(data: bytes, name: str, limits: PictureLimits = _LIMITS) -> tuple[int, int]:
    """Read a file's width and height from its header, or raise `BadPicture`. Nothing is decoded."""
    with _opened(data, name, limits) as image:
        return image.size


def read_picture(
    data: bytes, name: str, limits: PictureLimits = _LIMITS, *, alpha: bool = False
) -> Image.Image:
    """Decode a file to an upright sRGB image, or raise `BadPicture` with the cause."""
    with _opened(data, name, limits) as image:
        return as_shown(image, alpha=alpha)


def accepted(image: Image.Image, name: str, *, alpha: bool = False) -> Image.Image:
    """Copy a caller's PIL image, upright and in sRGB. Raises `BadPicture` if it is too narrow."""
    _check_shape(image, name)
    return as_shown(image, alpha=alpha)


def _check_shape(image: Image.Image, name: str) -> None:
    if within_aspect_ratio(*image.size) != image.size:
        problem = f"one side is over {MAX_ASPECT_RATIO} times the other"
        raise BadPicture(name, f"the picture is too narrow: {problem}. Crop it, or pad it.")


@contextmanager
def _opened(data: bytes, name: str, limits: PictureLimits) -> Iterator[Image.Image]:
    """Open a file whose header is within the limits. An error in the block becomes `BadPicture`."""
    if len(data) > limits.max_bytes:
        raise PictureTooLarge(
            name, f"the file is over {limits.max_bytes / 2**20:.3g} MB. Send a smaller copy."
        )
    too_many_pixels = PictureTooLarge(
        name, f"the picture has more than {limits.max_pixels:,} pixels. Send a smaller copy."
    )
    pi_heif.register_heif_opener(thumbnails=False)
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)  # reads only the header
        if image.width * image.height > limits.max_pixels:
            raise too_many_pixels
        _check_shape(image, name)
        tags = getattr(image, "tag_v2", {})
        tile_pixels = tags.get(TILEWIDTH, 0) * tags.get(TILELENGTH, 0)
        if tile_pixels > max(2 * image.width * image.height, _TILE_PIXELS):
            raise BadPicture(name, "its tiles are far larger than the picture. Save it again.")
        if getattr(image, "is_animated", False) and image.format not in _WITH_THUMBNAILS:
            raise BadPicture(name, "the file has several frames or pages. Send each as a picture.")
        yield image
    except BadPicture:
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels from None
    except UnidentifiedImageError:
        problem = "this is not a picture" if data else "the file is empty"
        raise BadPicture(name, f"{problem}. Send one of {', '.join(FORMATS)}.") from None
    except Exception as error:  # Pillow's decoders raise a dozen kinds
        raise BadPicture(name, f"the picture is damaged ({error}). Save it again.") from None


def as_shown(image: Image.Image, *, alpha: bool = False) -> Image.Image:
    """An upright sRGB copy with no metadata: RGB over white, or with `alpha`, RGBA."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        image = image.convert("I").point(lambda value: value / 256).convert("L")
    if image.has_transparency_data and image.mode != "RGBA":
        image = image.convert("RGBA")
    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):  # a viewer ignores a profile that does not fit
            profiles = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            mode = "RGBA" if image.mode == "RGBA" else "RGB"
            image = ImageCms.profileToProfile(image, *profiles, outputMode=mode) or image
    if image.mode == "RGBA" and not alpha:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    image = image.convert("RGBA" if alpha else "RGB")
    image.info.clear()
    return image
