"""How often a copy finds its picture, how often another picture does, and what a search costs.

    python -m benchmarks.near_copies [--images 300] [--photos FOLDER] [--stored 1000000]

The pictures are hard to tell apart: each prompt is drawn with five seeds, each seed with five
prompts, and most show one small subject on a plain backdrop. Two count as the same picture only if
no block of 4 × 4 pixels differs by a tenth of full scale, which the small models do repeat.
"""

import io
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from sqlalchemy import insert

from benchmarks import lookalikes
from benchmarks.lookalikes import catalogue as second
from dyme.demo import catalogue as demo
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme.pictures import read_picture
from dyme.request import Request
from dyme_adapters.store import Store
from dyme_service.auth.actor import Actor
from dyme_service.db.database import Database
from dyme_service.db.tables import receipts
from dyme_service.receipts.near_copies import NearCopies, write_signatures
from dyme_service.receipts.signature import BAND_BITS, BANDS, Signature

READER = Actor("key", "", "generator")


def copy(
    scale: float, format: str, quality: int = 0, resample: int | None = None
) -> Callable[[Image.Image], Image.Image]:
    def make(image: Image.Image) -> Image.Image:
        size, file = (round(image.width * scale), round(image.height * scale)), io.BytesIO()
        image.resize(size, resample).save(file, format, quality=quality, compress_level=0)
        return Image.open(file).convert("RGB")

    return make


COPIES = {
    "Half size": copy(0.5, "png"),
    "JPEG 75": copy(1, "jpeg", 75),
    "WebP 75": copy(1, "webp", 75),
    "¾ size, JPEG 60": copy(0.75, "jpeg", 60),
    "Twice the size, JPEG 60": copy(2, "jpeg", 60),
    "1½ times by nearest pixel, JPEG 75": copy(1.5, "jpeg", 75, Image.Resampling.NEAREST),
}


def draw(source: str, subjects: list[str], count: int, folder: str) -> list[Image.Image]:
    chance, model = random.Random(1), load_model(source, LoadOptions())
    casts = [chance.sample(subjects, chance.choice((1, 1, 1, 2, 3))) for _ in range(count)]
    requests = (
        Request(" and ".join(casts[n // 5]), seed=n // 25 * 5 + n % 5) for n in range(count)
    )
    drawn = Engine(model, Store(folder)).run_all((request, Erasure()) for request in requests)
    return [model.decode([sequence.latents], checked=False)[0].require() for sequence in drawn]


def rates(images: list[Image.Image]) -> str:
    """The share of each kind of copy that is found, and of all that find another picture."""
    stored = [Signature.of(image) for image in images]
    bands = np.array([signature.bands for signature in stored]).T
    blocks = np.array([image.resize((24, 24), Image.Resampling.BOX) for image in images], np.int16)
    found, wrong, wrong_by_hash = dict.fromkeys(COPIES, 0), 0, 0
    for own, image in enumerate(images):
        others = set(np.flatnonzero(np.abs(blocks - blocks[own]).max(axis=(1, 2, 3)) > 25))
        for name, make in COPIES.items():
            asked = Signature.of(make(image))
            indexed = set(np.flatnonzero(np.any([*map(np.isin, bands, asked.probes())], axis=0)))
            near = indexed & asked.copies_among([each.thumbnail for each in stored]).keys()
            found[name] += own in near
            wrong += bool(near & others)
            wrong_by_hash += any(bits_between(asked, stored[n]) <= 4 for n in indexed & others)
    tried = len(images) * len(COPIES)
    shares = [f"{count / len(images):.1%}" for count in found.values()]
    return " | ".join([*shares, f"{wrong} of {tried:,}", f"{wrong_by_hash / tried:.0%}"])


def bits_between(first: Signature, second: Signature) -> int:
    return sum((a ^ b).bit_count() for a, b in zip(first.bands, second.bands, strict=True))


def search_seconds(stored: Iterable[Signature], asked: list[Signature], folder: str) -> float:
    """The median CPU time of a search in SQLite. No thumbnail that is stored is a copy."""
    database = Database.at(Path(tempfile.mkdtemp(dir=folder), "dyme.db"))
    database.migrate()
    same = {"job_id": "", "tenant": READER.tenant, "created_at": datetime.now(UTC), "record": {}}
    named = ((f"{number:064x}", signature) for number, signature in enumerate(stored))
    while batch := dict(islice(named, 100_000)):
        with database.write() as tx:
            write_signatures(tx, batch)
            tx.execute(insert(receipts).values(same), [{"id": h, "sha256": h} for h in batch])
    times = []
    for signature in asked:
        started = time.process_time()
        NearCopies(database).find("", signature, READER)
        times.append(time.process_time() - started)
    return statistics.median(times)


def made_up(count: int, like: list[Signature] | None) -> Iterator[Signature]:
    """Signatures with random hashes, or with those of `like` over and over."""
    chance = random.Random(0)
    for _ in range(count):
        bands = tuple(chance.getrandbits(BAND_BITS) for _ in range(BANDS))
        yield Signature(chance.choice(like).bands if like else bands, chance.randbytes(384))


def main(images: int = 300, photos: Path | None = None, stored: int = 1_000_000) -> None:
    names = {
        "demo": [entry.name for entry in demo.subjects()],
        str(lookalikes.MODEL): [
            name for s in second.subjects() for name in (s.name, s.word) if name
        ],
    }
    print("| Pictures |", " | ".join(COPIES), "| Another picture | By the hash alone |")
    with tempfile.TemporaryDirectory() as folder:
        for label, (source, subjects) in zip(("Demo", "Second"), names.items(), strict=True):
            drawn = draw(source, subjects, images, folder)
            print(f"| {label} model | {rates(drawn)} |", flush=True)
        print(f"| Second model, at 64 pixels | {rates([i.resize((64, 64)) for i in drawn])} |")
        if photos:
            files = sorted(photos.rglob("*.jpg"))
            photos = [read_picture(file.read_bytes(), str(file)) for file in files]
            print(f"| {len(files)} photos | {rates(photos)} |")
        plain = [Signature.of(image) for image in drawn]
        for label, like in (
            ("random hashes", None),
            ("the second model's hashes", plain),
        ):
            seconds = search_seconds(made_up(stored, like), plain[::10], folder)
            print(f"A search among {stored:,} with {label}: {1000 * seconds:.0f} ms", flush=True)


if __name__ == "__main__":
    typer.run(main)
