"""The labelled pictures, their split into three parts, and their embeddings, kept on disk."""

import csv
import hashlib
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image

from dyme.detection.detector import Detector
from dyme.detection.embedding import Embedding

DATA = Path("../shared/data")
CACHE = Path(".dyme/detection")
MIT_FOLDERS = ("chroma", "krea_people", "krea_creatures", "sd15_artists")
"""The innocent sets whose licence lets their embeddings ship."""
Opener = Callable[[], Image.Image]


@dataclass(frozen=True)
class Picture:
    """One row of the data's `pictures/index.csv`."""

    file: str
    role: str
    shows: str
    about: str

    @property
    def folder(self) -> str:
        return self.file.partition("/")[0]

    @property
    def part(self) -> str:
        """ "background", "design" or "report". All of one character or artist share their part.

        The exception is `sd_characters`, which has only five, and is split by picture.
        """
        key = self.shows if self.shows and self.folder != "sd_characters" else self.file
        draw = int(hashlib.sha256(key.encode()).hexdigest()[:8], 16) / 16**8
        if self.folder in MIT_FOLDERS:
            return "background" if draw < 0.6 else "design" if draw < 0.75 else "report"
        return "design" if draw < (0.3 if self.role == "innocent" else 0.5) else "report"

    @property
    def is_innocent(self) -> bool:
        return self.role in ("innocent", "style")

    def open(self) -> Image.Image:
        return Image.open(DATA / "pictures" / self.file).convert("RGB")


def pictures() -> list[Picture]:
    with (DATA / "pictures" / "index.csv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        return [Picture(row["file"], row["role"], row["shows"], row["about"]) for row in rows]


def pasted(subject: Opener, seed: str, part: str) -> Opener:
    """A picture at half the width and height of an innocent one of that part, anywhere on it."""

    def paste(rng: random.Random) -> Image.Image:
        scene = rng.choice([p for p in pictures() if p.is_innocent and p.part == part]).open()
        width, height = scene.width // 2, scene.height // 2
        scene.paste(
            subject().resize((width, height)), (rng.randrange(width), rng.randrange(height))
        )
        return scene

    return partial(paste, random.Random(seed))


def embedded(detector: Detector, wanted: Mapping[str, Opener]) -> list[Embedding]:
    """Each picture's embedding, by a name that it is kept under."""
    found = []
    for name, opener in wanted.items():
        path = CACHE / "embeddings" / detector.fingerprint / f"{name}.npz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(detector.embed([opener()])[0].to_bytes())
        found.append(Embedding.from_bytes(path.read_bytes()))
    return found
