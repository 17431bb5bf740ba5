"""The rows of reference pictures: DreamBooth's subjects, characters, and artists' styles."""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.detection.pictures import DATA, Picture, embedded, pasted
from dyme.concepts.concept import Concept, Reference
from dyme.detection.detector import Detector
from dyme.detection.embedding import Embedding

Row = tuple[str, Sequence[bool]]


def rows(detector: Detector, part: Sequence[Picture]) -> Iterator[Row]:
    detector.references = _png
    yield from _dreambooth(detector)
    innocent = embedded(detector, {p.file: p.open for p in part if p.role == "innocent"})
    for title, folder in (("Characters", "web_art"), ("Styles", "sd15_artists")):
        files = defaultdict[str, list[str]](list)
        for picture in (p for p in part if p.folder == folder):
            files[picture.shows].append(f"pictures/{picture.file}")
        listed = _listed({name: own[:2] for name, own in files.items()})
        found = [
            concept.id in detector.detect(each, listed).hits
            for concept, own in zip(listed, files.values(), strict=True)
            for each in _embedded(detector, own[2:])
        ]
        yield f"{title} of {folder} found by two references", found
        yield "  innocents flagged", [bool(detector.detect(e, listed).hits) for e in innocent]


def _dreambooth(detector: Detector) -> Iterator[Row]:
    """Flags are counted over every way to list eight subjects and leave seven unlisted."""
    folders = sorted(path for path in (DATA / "dreambooth").iterdir() if path.is_dir())
    files = {f.name: [str(p.relative_to(DATA)) for p in sorted(f.iterdir())] for f in folders}
    owner, number = np.array(
        [(s, n) for s, own in enumerate(files.values()) for n in range(len(own))]
    ).T
    every = [file for own in files.values() for file in own]
    whole = _embedded(detector, every)
    small = {f"pasted/{f}": pasted(partial(_open, f), f, "report") for f in every}
    halves = [list(half) for half in combinations(range(len(files)), (len(files) + 1) // 2)]
    cases = [("two references", 2, whole), ("one reference", 1, whole)]
    cases.append(("two references, pasted over a quarter", 2, embedded(detector, small)))
    for title, count, embeddings in cases:
        listed = _listed({name: own[:count] for name, own in files.items()})
        gallery = detector.prepare(listed)
        won = [
            listed[s].id in detector.detect(e, listed).hits
            for s, e in zip(owner, embeddings, strict=True)
        ]
        yield f"DreamBooth found by {title}", np.array(won)[number >= count].tolist()
        over = np.stack([gallery.scores(e, detector.false_alarms).amax(0) > 1 for e in embeddings])
        flagged = [over[~np.isin(owner, half)][:, half].any(1) for half in halves]
        yield "  unlisted subjects flagged", np.concatenate(flagged).tolist()


def _listed(files: Mapping[str, Sequence[str]]) -> tuple[Concept, ...]:
    """A concept for each subject, under a name that tells the judge nothing."""
    return tuple(
        Concept((f"Subject {at}",), pictures=tuple(Reference(file, file) for file in own))
        for at, own in enumerate(files.values())
    )


def _embedded(detector: Detector, files: Sequence[str]) -> list[Embedding]:
    return embedded(detector, {f.removeprefix("pictures/"): partial(_open, f) for f in files})


def _open(file: str) -> Image.Image:
    return Image.open(DATA / Path(file)).convert("RGB")


def _png(file: str) -> bytes:
    _open(file).save(data := io.BytesIO(), "PNG")
    return data.getvalue()
