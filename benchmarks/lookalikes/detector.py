"""What a picture of the look-alike model shows, by its artwork."""

from collections.abc import Sequence

from PIL import Image

from benchmarks.lookalikes.artwork import SHEET
from benchmarks.lookalikes.catalogue import Drawing, drawings
from dyme.demo.detector import Artwork

ARTWORK = Artwork(SHEET)


def detect(images: Sequence[Image.Image]) -> list[set[Drawing]]:
    """The characters, look-alikes and bystanders in each picture."""
    return [set(locate(image).values()) for image in images]


def locate(image: Image.Image) -> dict[tuple[int, int], Drawing]:
    """Each drawing in the picture, by the left and top of its square."""
    return {corner: drawings()[row] for corner, row in ARTWORK.locate(image).items()}
