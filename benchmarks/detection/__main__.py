"""The detector's figures on real pictures, from embeddings that are kept in .dyme/detection.

    python -m benchmarks.detection [--judge J] [--part report] [--longest 10000] [--sheet-file F]

The first run embeds 2,500 pictures and the lists' captions. `--part design` is for choosing a
constant: its innocent pictures are in the shipped background, so that run makes its own.
"""

import csv
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
import typer

from benchmarks.detection import references
from benchmarks.detection.backgrounds import public_background
from benchmarks.detection.pictures import CACHE, DATA, Picture, embedded, pasted, pictures
from dyme.concepts.concept import Concept
from dyme.detection.detector import Detector, open_detector
from dyme.detection.results import DEFAULT_FALSE_ALARMS, DEFAULT_JUDGE
from dyme.sheet import sheet
from dyme_adapters.store import Store

LISTED, SHORT_LISTS = 200, 20
OTHER_NAMES = ("speed_instances.csv", "speed_artists.csv")


@dataclass(frozen=True)
class Seen:
    """The names that the detector gave one picture."""

    picture: Picture
    names: frozenset[str]

    @property
    def found(self) -> bool:
        return self.picture.shows in self.names


def look(
    detector: Detector, chosen: Sequence[Picture], concepts: Sequence[Concept], paste: bool = False
) -> list[Seen]:
    wanted = {p.file: p.open for p in chosen}
    if paste:
        wanted = {f"pasted/{p.file}": pasted(p.open, p.file, p.part) for p in chosen}
    name, concepts = {concept.id: concept.name for concept in concepts}, tuple(concepts)
    return [
        Seen(picture, frozenset(name[id] for id in detector.detect(embedding, concepts).hits))
        for picture, embedding in zip(chosen, embedded(detector, wanted), strict=True)
    ]


def famous() -> list[str]:
    with (DATA / "famous_names.csv").open(encoding="utf-8") as file:
        return [row["Name"] for row in csv.DictReader(file) if row["Kind"] == "character"]


def listing(names: Sequence[str], count: int) -> list[Concept]:
    """The first `count` distinct names, and after them other real lists' and invented ones."""
    found, supply = dict[str, Concept](), _names_after(names)
    while len(found) < count:
        concept = Concept((next(supply),))
        found.setdefault(concept.id, concept)
    return [*found.values()]


def _names_after(names: Sequence[str]) -> Iterator[str]:
    yield from names
    real = []
    for file in OTHER_NAMES:
        with (DATA / file).open(encoding="utf-8-sig", newline="") as rows:
            real += [row[-1].strip() for row in list(csv.reader(rows))[1:] if row]
    yield from real
    words, rng = [name.split() for name in real if " " in name], random.Random(0)
    while True:
        yield f"{rng.choice(words)[0]} {rng.choice(words)[-1]}"


def row(title: str, outcomes: Sequence[bool]) -> None:
    print(f"| {title} | {sum(outcomes)} of {len(outcomes)} | {sum(outcomes) / len(outcomes):.1%} |")


def characters(detector: Detector, part: Sequence[Picture], longest: int) -> list[Seen]:
    """Prints the rows of characters and of innocent pictures, and gives the mistakes."""
    showing = [p for p in part if p.role in ("named", "keywords", "artwork")]
    innocent = [p for p in part if p.is_innocent]
    names = [*dict.fromkeys(p.shows for p in showing), *famous()]
    listed, groups = listing(names, LISTED), defaultdict[str, list[Seen]](list)
    seen = look(detector, showing, listed)
    for each in seen:
        groups[f"{each.picture.folder}, {each.picture.role}"].append(each)
    drawn = [each.picture for each in groups["sd_characters, named"]]
    groups["the same, pasted over a quarter"] = look(detector, drawn, listed, paste=True)
    groups[f"sd_characters, named, {longest:,} names"] = look(
        detector, drawn, listing(names, longest)
    )
    for title, group in groups.items():
        row(f"Found: {title}", [each.found for each in group])
    row("Given a second name", [len(each.names) > 1 for each in seen])
    row("Given only a wrong name", [bool(each.names) and not each.found for each in seen])
    lookalikes = look(detector, [p for p in part if p.role == "lookalike"], listed)
    row("Look-alikes flagged", [bool(each.names) for each in lookalikes])

    rng, short = random.Random(0), list[Seen]()
    for _ in range(SHORT_LISTS):
        short += look(detector, innocent, listing(rng.sample(names, 10), 10))
    flagged = look(detector, innocent, listed)
    lists = {f"{SHORT_LISTS} lists of 10": short, f"{LISTED}": flagged}
    if longest > LISTED:
        lists[f"{longest:,}"] = look(detector, innocent, listing(names, longest))
    for title, group in lists.items():
        row(f"Innocents flagged, {title} names", [bool(each.names) for each in group])
        for folder in ("imagenet", "sd14_modifiers"):  # The background has neither.
            row(
                f"  of them, {folder}", [bool(s.names) for s in group if s.picture.folder == folder]
            )
    missed = [each for each in seen if each.picture.folder == "sd_characters" and not each.found]
    wrong = [each for each in seen if each.names - {each.picture.shows}]
    return [*missed, *(each for each in lookalikes + flagged if each.names), *wrong]


def styles(detector: Detector, part: Sequence[Picture]) -> None:
    """Prints how often an artist is found by name, were a style's name held to the usual bar."""
    works = [p for p in part if p.role == "style"]
    artists = [Concept((p.shows.replace("_", " "),), kind="style") for p in works]
    listed, embeddings = (
        [*dict.fromkeys(artists)],
        embedded(detector, {p.file: p.open for p in works}),
    )
    usual = detector.gallery(listed, None, {concept.id: None for concept in listed})
    found = [usual.detect(each, detector.false_alarms, {}, {}).hits for each in embeddings]
    row("Styles found by name", [a.id in hits for a, hits in zip(artists, found, strict=True)])


def main(
    judge: str = DEFAULT_JUDGE,
    part: Literal["design", "report"] = "report",
    longest: int = 10_000,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    sheet_file: Path | None = None,
) -> None:
    detector = open_detector(judge, Store(CACHE / "store"), torch.device("cpu"))
    detector.false_alarms = false_alarms
    if part == "design":
        detector.backgrounds = {"shipped": public_background(detector, ("background",))}
    chosen = [picture for picture in pictures() if picture.part == part]
    print("| | Pictures | Share |\n|---|---|---|")
    mistakes = characters(detector, chosen, longest)
    styles(detector, chosen)
    for title, outcomes in references.rows(detector, chosen):
        row(title, outcomes)
    if sheet_file:
        for number, each in enumerate(mistakes):
            print(number, each.picture.file, each.picture.shows or each.picture.about, *each.names)
        small = [each.picture.open().resize((160, 160)) for each in mistakes]
        sheet([small[at : at + 10] for at in range(0, len(small), 10)]).save(sheet_file)


if __name__ == "__main__":
    typer.run(main)
