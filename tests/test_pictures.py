import io
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from dyme.pictures import BadPicture, PictureLimits, PictureTooLarge, picture_size, read_picture

CLEAN = Image.new("RGB", (48, 32), "white")
CLEAN.paste((200, 40, 40), (0, 0, 16, 16))


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def turned(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(CLEAN.rotate(90, expand=True), format, exif=exif)


def cut_out():
    image = Image.new("RGBA", CLEAN.size, (0, 0, 0, 0))
    image.paste((200, 40, 40, 255), (0, 0, 16, 16))
    return image


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
AS_SENT = {
    **{name: saved(CLEAN, name) for name in ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP")},
    **{f"turned {name}": turned(name) for name in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")},
    **{f"cut-out {name}": saved(cut_out(), name) for name in ("PNG", "WEBP", "GIF")},
    "cut-out with a profile": saved(cut_out(), "PNG", icc_profile=SRGB),
    "a broken profile": saved(CLEAN, "JPEG", icc_profile=b"nonsense"),
    "a phone's HEIC": Path(__file__).with_name("turned.heic").read_bytes(),
    "CMYK": saved(CLEAN.convert("CMYK"), "JPEG"),
    "a phone's two frames": saved(CLEAN, "MPO", save_all=True, append_images=[CLEAN.rotate(9)]),
}


@pytest.mark.parametrize("form", AS_SENT)
def test_a_picture_as_people_send_it_reads_as_the_clean_one(form):
    read = read_picture(AS_SENT[form], "a.png")
    assert (read.mode, read.size, read.info) == ("RGB", CLEAN.size, {})
    assert np.abs(np.asarray(read, float) - np.asarray(CLEAN)).mean() < 4


def test_sixteen_bits_are_scaled_and_not_clipped():
    grey = Image.fromarray(np.full((4, 4), 100 * 257, np.uint16))
    assert read_picture(saved(grey, "PNG"), "a.png").getpixel((0, 0)) == (100, 100, 100)


def test_a_mask_keeps_its_transparency():
    mask = read_picture(AS_SENT["cut-out GIF"], "mask", alpha=True)
    assert (mask.getpixel((0, 0))[3], mask.getpixel((40, 20))[3]) == (255, 0)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"%PDF-1.7", "not a picture"),
        (saved(CLEAN, "EPS"), "not a picture"),
        (AS_SENT["JPEG"][:-30], "damaged"),
        (saved(CLEAN, "GIF", save_all=True, append_images=[CLEAN.rotate(9)]), "several frames"),
    ],
    ids=range(5),
)
def test_a_bad_picture_is_refused_by_name_and_cause(data, cause):
    with pytest.raises(BadPicture, match=f"^front view.png: .*{cause}"):
        read_picture(data, "front view.png")


@pytest.mark.parametrize("limits", [PictureLimits(max_bytes=50), PictureLimits(max_pixels=1000)])
def test_limits_are_held_before_any_pixel_is_decoded(limits):
    with pytest.raises(PictureTooLarge):
        read_picture(AS_SENT["BMP"][:100], "a.bmp", limits)


def tiled(side):
    """A grey TIFF of 16 × 16 pixels, in one compressed tile with this side."""
    tile = zlib.compress(bytes(side * side))
    tags = {256: 16, 257: 16, 258: 8, 259: 8, 262: 1, 322: side, 323: side, 324: 8, 325: len(tile)}
    fields = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + fields + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(tile)) + tile + directory


def test_a_small_tiff_cannot_hide_a_large_tile():
    assert read_picture(tiled(512), "a.tif").size == (16, 16)
    with pytest.raises(BadPicture, match="tiles are far larger"):
        picture_size(tiled(4096), "a.tif")


@pytest.mark.filterwarnings("ignore")
def test_a_corrupted_file_is_read_or_refused_and_never_crashes():
    rng, refused = random.Random(0), 0
    for data in map(bytearray, [*AS_SENT.values()] * 8):
        for _ in range(4):
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            assert read_picture(bytes(data), "a", PictureLimits(max_pixels=10**6)).mode == "RGB"
        except BadPicture:
            refused += 1
    assert refused
