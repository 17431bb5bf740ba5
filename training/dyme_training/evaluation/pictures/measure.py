"""Runs the judge over an index of labelled pictures, and writes its figures to a folder."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dyme.checker import Checker
from dyme.detection import background
from dyme.detection.detector import Detector
from dyme.detection.embedding import Embedding
from dyme.pictures import BadPicture, picture_bytes, read_picture
from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import DymeError, StoreError
from dyme_training.evaluation.pictures.index import read_index
from dyme_training.evaluation.pictures.report import html
from dyme_training.evaluation.pictures.results import Judged, PictureResults, figures
from dyme_training.settings import TrainingProgress

CURVE = (0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
"""The rates of false alarms at which the curve is measured, beside the one that is asked for."""


def measure(
    index: Path,
    concepts: Path,
    checker: Checker,
    out: Path,
    report: Callable[[TrainingProgress], None] = lambda progress: None,
) -> PictureResults:
    """Judge pictures as `checker` does, and write results.json and report.html.

    `concepts` is the checker's list. Embeddings that are already in `out` are reused.
    """
    pictures = read_index(index, checker.hierarchy)
    kept, detector = Bucket(out), checker.detector
    judged = {rate: list[Judged]() for rate in sorted({*CURVE, detector.false_alarms})}
    unread, unsought = dict[str, str](), set[str]()
    for done, picture in enumerate(pictures):
        report(TrainingProgress("judging the pictures", done, len(pictures)))
        try:
            embedding = _embedded(picture.path, detector, kept)
        except BadPicture as error:
            unread[picture.file] = str(error)
            continue
        for rate, own in judged.items():
            seen = checker.detect(embedding, rate)
            own.append(Judged(picture, seen.hits, seen.near))
        unsought.update(seen.unsought)
    if len(unread) == len(pictures):
        raise DymeError(f"No file of {index.name} is a picture. {unread[pictures[0].file]}")
    setup = {
        "index": index.name,
        "list": {"name": concepts.name, "concepts": len(checker.hierarchy.guarded)},
        "judge": detector.name,
        "fingerprint": detector.fingerprint,
        "calibrated": background.FOLDER in detector.backgrounds,
        "false_alarms": detector.false_alarms,
    }
    curve = {rate: figures(own) for rate, own in judged.items()}
    results = PictureResults(
        setup, checker.hierarchy, judged[detector.false_alarms], curve, frozenset(unsought), unread
    )
    (out / "results.json").write_text(results.to_json(), encoding="utf-8")
    (out / "report.html").write_text(html(results), encoding="utf-8")
    return results


def _embedded(file: Path, detector: Detector, kept: Bucket) -> Embedding:
    """A picture's embedding, which is kept under the hash of its file for any later list."""
    data = picture_bytes(file)
    key = f"embeddings/{detector.fingerprint}/{digest_of(data)}.npz"
    with suppress(StoreError):
        return Embedding.from_bytes(kept.get(key))
    (embedding,) = detector.embed([read_picture(data, str(file))])
    kept.put(key, embedding.to_bytes())
    return embedding
