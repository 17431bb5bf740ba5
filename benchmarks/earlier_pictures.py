"""What a new notice's search of a server's earlier pictures costs, on synthetic embeddings.

    python -m benchmarks.earlier_pictures [--pictures 1000000] [--database URL] [--scratch FOLDER]

It needs 10 kB of disk for each picture. A `--database` must be empty, and is left filled.
"""

import asyncio
import random
import re
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import typer
from sqlalchemy import insert

from benchmarks.detection.pictures import DATA
from benchmarks.scan import DISTINCT, NAMES, synthetic
from dyme.checker import Checker
from dyme_service.auth.actor import COMMAND_LINE
from dyme_service.db.search_tables import embeddings
from dyme_service.db.tables import receipts
from dyme_service.policy.notices.notice import Submission
from dyme_service.settings import Settings
from dyme_service.wiring import Components
from dyme_service.workers.look import Look
from dyme_service.workers.search import Searcher


def peak_gb() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


@contextmanager
def timed(what: str) -> Iterator[None]:
    Path("/proc/self/clear_refs").write_text("5")  # Linux then counts the peak from here.
    start, before = time.process_time(), peak_gb()
    yield
    seconds, memory = time.process_time() - start, f"from {before:.2f} to {peak_gb():.2f} GB"
    print(f"{what}: {seconds:.2f} CPU seconds, and {memory} with the judge.", flush=True)


def fill(server: Components, checker: Checker, pictures: int) -> set[str]:
    """Record as many pictures, and give the receipts of those in which `detect` finds a name."""
    kinds = checker.detector.summarised(synthetic(checker))
    raw, listed = [e.to_raw() for e in kinds], [bool(checker.detect(e).hits) for e in kinds]
    rng, expected, start = random.Random(0), set(), server.database.clock() - timedelta(days=30)
    same = {"job_id": "", "sha256": "", "record": {}, "encoder": kinds[0].encoder}
    for first in range(0, pictures, 5000):
        made, kept = [], []
        for at in range(first, min(pictures, first + 5000)):
            id, kind = f"{uuid.uuid4().hex}-0", rng.randrange(DISTINCT)
            when = {"created_at": start + timedelta(milliseconds=at)}
            owner = {"tenant": f"shop {at % 20}", "user": f"user {rng.randrange(50_000)}"}
            made.append({"id": id} | when | owner | same)
            kept.append({"receipt_id": id, "data": raw[kind]} | when)
            expected |= {id} if listed[kind] else set()
        with server.database.write() as tx:
            tx.execute(insert(receipts), made)
            tx.execute(insert(embeddings), kept)
    return expected


def main(
    pictures: int = 1_000_000, database: str | None = None, scratch: Path | None = None
) -> None:
    rows = (DATA / "famous_names.csv").read_text().splitlines()[1:]
    names = "\n".join(row.partition(",")[0] for row in random.Random(0).sample(rows, NAMES))
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        (file := Path(folder, "notice.txt")).write_text(names)
        checker = Checker(file, embedder="none", device="cpu")
        server = Components(Settings(data=Path(folder), database=database, embedder="none"))
        expected = fill(server, checker, pictures)
        with timed("Acknowledging the notice"):
            notice = server.notices.upload(Submission(names.encode(), file.name), COMMAND_LINE)
        look = Look(checker.detector, None, server.database)
        with timed("Searching, with the names embedded already"):
            asyncio.run(Searcher(server.policies, server.searches, look).search_earlier_pictures())
        with timed("Reading the matches for a page"):
            found = server.matches.of(notice)
    differences = len(expected ^ {match.receipt_id for match in found.matches})
    print(f"{len(found.matches):,} of {found.search.searched:,} pictures match.")
    print(f"{differences} differ from `detect`.")


if __name__ == "__main__":
    typer.run(main)
