"""Takes a user's own folder of innocent pictures as a judge's background."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import imagehash
from PIL import Image

from dyme.concepts.concept import Concept
from dyme.detection import background
from dyme.detection.detector import Detector
from dyme.detection.embedding import Embedding
from dyme.detection.scoring import CLEAR_HIT
from dyme.pictures import BadPicture, picture_bytes, read_picture
from dyme_adapters.errors import DymeError

MAX_PICTURES = 2000
"""The most pictures that are kept. Every process holds them, with a score for each listed name."""
COPY_BITS = 20
"""The most bits, of 256, in which the perceptual hashes of two copies of a picture differ. A JPEG
at half the size differed in up to 20, and other subjects on the same backdrop in at least 38."""


@dataclass(frozen=True)
class Calibrated:
    """What became of a folder's files."""

    pictures: int
    flagged: int
    """How many of the kept pictures the judge flagged before it had them."""


def files_in(folder: Path) -> list[Path]:
    """The files under a folder that are not hidden, shuffled if there are more than are kept."""
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    )
    if len(files) < background.MIN_PICTURES:
        raise DymeError(
            f"A background needs at least {background.MIN_PICTURES} pictures, and {folder} has "
            f"{len(files)} files. A few hundred varied ones are best."
        )
    if len(files) > MAX_PICTURES:
        random.Random(0).shuffle(files)
    return files


def calibrate(
    detector: Detector,
    files: Sequence[Path],
    concepts: Sequence[Concept],
    note: Callable[[str], None],
    report: Callable[[int, int], None],
) -> Calibrated:
    """Embeds innocent pictures, and keeps them in place of any earlier folder's.

    `note` is told of each file that is left out or flagged. A detector that has not yet detected
    is needed, so that an earlier folder's mistakes do not hide this one's.
    """
    detector.backgrounds.pop(background.FOLDER, None)
    if concepts and not detector.backgrounds:
        raise DymeError(
            f'The judge "{detector.name}" has no other background, so it cannot search the folder '
            "for listed concepts. Leave out --concepts."
        )
    kept, hashes, flagged = list[Embedding](), dict[int, Path](), 0
    for done, file in enumerate(files):
        if len(kept) == MAX_PICTURES:
            break
        report(done, min(len(files), MAX_PICTURES + done - len(kept)))
        try:
            picture = read_picture(picture_bytes(file), str(file))
        except BadPicture as error:
            note(f"Left out {error}")
            continue
        own = _perceptual_hash(picture)
        if copied := [first for h, first in hashes.items() if (h ^ own).bit_count() <= COPY_BITS]:
            note(f"Left out {file}: it is a copy of {copied[0]}.")
            continue
        (embedding,) = detector.embed([picture])
        name, score = _clearest(detector, embedding, concepts)
        if not len(embedding.vectors):
            note(f"Left out {file}: it is blank.")
        elif score >= CLEAR_HIT:
            note(f'Left out {file}: it shows "{name}", with a score of {score:.2f}.')
        else:
            if name:
                note(f'Kept {file}, which may show "{name}" ({score:.2f}). If so, remove it.')
            kept.append(embedding)
            hashes[own], flagged = file, flagged + bool(name)
    detector.keep_background(
        background.FOLDER, background.Background.of(kept, len(detector.encoder.windows))
    )
    return Calibrated(len(kept), flagged)


def _perceptual_hash(picture: Image.Image) -> int:
    return int(str(imagehash.phash(picture, hash_size=16)), 16)


def _clearest(
    detector: Detector, embedding: Embedding, concepts: Sequence[Concept]
) -> tuple[str, float]:
    """The name and score of a picture's clearest hit, or no name and 0."""
    for id, hit in detector.detect(embedding, concepts).hits.items():
        return next(concept.name for concept in concepts if concept.id == id), hit.score
    return "", 0
