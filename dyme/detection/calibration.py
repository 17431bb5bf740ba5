"""Takes a user's own folder of innocent pictures as a judge's background."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dyme.detection.background import Background
from dyme.detection.detector import Detector
from dyme.detection.embedding import Embedding
from dyme.errors import BadRequest
from dyme.pictures import BadPicture, read_picture_file


@dataclass(frozen=True)
class Calibrated:
    """What became of a folder's files."""

    pictures: int
    skipped: tuple[str, ...]
    """For each file that is not a picture, its name and the cause."""


def calibrate(
    detector: Detector, folder: Path, report: Callable[[int, int], None] = lambda done, total: None
) -> Calibrated:
    """Embeds every picture under `folder`, and keeps them in place of any earlier folder's.

    From then on the list's threshold holds for these pictures too. None may show a listed concept.
    """
    if not folder.is_dir():
        raise BadRequest("folder", f"{folder} is not a folder. Give one of innocent pictures.")
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    embeddings, skipped = list[Embedding](), list[str]()
    for done, file in enumerate(files, 1):
        try:
            embeddings += detector.embed([read_picture_file(file)])
        except BadPicture as error:
            skipped.append(str(error))
        report(done, len(files))
    background = Background.of(embeddings, len(detector.encoder.windows))
    detector.keep_background("folder", background)
    return Calibrated(len(background.vectors), tuple(skipped))
