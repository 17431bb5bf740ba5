"""The judge's figures on labelled pictures."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Literal

from dyme.concepts.hierarchy import Hierarchy
from dyme.detection.results import Hit
from dyme_training.evaluation.metrics import Estimate, rate
from dyme_training.evaluation.pictures.index import LabelledPicture

FORMAT = 1
FIGURES = {
    "found": ("Found", "pictures of listed concepts in which all of those were named"),
    "flagged": ("Flagged", "innocent pictures that were given any name"),
    "second": ("Second name", "pictures of listed concepts that got a right name and a wrong one"),
    "wrong": ("Wrong name", "pictures of listed concepts that got only wrong names"),
}
"""Each figure's title, and what it is the share of."""
Mistake = Literal["flagged", "wrong", "second", "missed"]
Figures = dict[str, Estimate | None]


@dataclass(frozen=True)
class Judged:
    """The names that one picture was given, at one rate of false alarms."""

    picture: LabelledPicture
    hits: Mapping[str, Hit]
    near: Mapping[str, Hit]

    @cached_property
    def false_hits(self) -> list[str]:
        """The ids of the concepts that were named, and that the picture does not show."""
        return [id for id in self.hits if not any(id in x.accepted for x in self.picture.labels)]

    @cached_property
    def found(self) -> dict[str, bool]:
        """Whether each concept that the picture shows was named, by id."""
        return {x.id: not x.accepted.isdisjoint(self.hits) for x in self.picture.labels}

    @property
    def mistake(self) -> Mistake | None:
        if not self.false_hits:
            return None if all(self.found.values()) else "missed"
        return "second" if any(self.found.values()) else "wrong" if self.found else "flagged"


def figures(judged: Sequence[Judged]) -> Figures:
    """The four `FIGURES`, in percent. One that has no pictures behind it is None."""
    showing = [each for each in judged if each.found]
    outcomes = {
        "found": [all(each.found.values()) for each in showing],
        "flagged": [bool(each.hits) for each in judged if not each.found],
        "second": [each.mistake == "second" for each in showing],
        "wrong": [each.mistake == "wrong" for each in showing],
    }
    return {name: rate(own) if own else None for name, own in outcomes.items()}


@dataclass(frozen=True)
class ConceptFigures:
    """How one concept fared."""

    id: str
    name: str
    found: Estimate | None
    flagged: int
    """The innocent pictures that were given its name."""
    misnamed: int
    """The pictures of other listed concepts that were given its name."""
    unsought: bool


@dataclass(frozen=True)
class PictureResults:
    """The figures of one judge and one list, on one index."""

    setup: Mapping[str, Any]
    listed: Hierarchy
    judged: Sequence[Judged]
    """The pictures at the rate of false alarms that was asked for."""
    curve: Mapping[float, Figures]
    """The figures by rate of false alarms, in rising order."""
    unsought: frozenset[str]
    unread: Mapping[str, str]
    """The cause for each file that is not a picture. These count in no figure."""

    @property
    def figures(self) -> Figures:
        return self.curve[self.setup["false_alarms"]]

    @cached_property
    def unlisted(self) -> dict[str, int]:
        """Each label that the list lacks, with its number of pictures, commonest first."""
        return dict(Counter(n for each in self.judged for n in each.picture.unlisted).most_common())

    @cached_property
    def folders(self) -> dict[str, Figures]:
        groups = defaultdict(list)
        for each in self.judged:
            groups[str(PurePosixPath(each.picture.file).parent)].append(each)
        return {folder: figures(groups[folder]) for folder in sorted(groups)}

    @cached_property
    def concepts(self) -> list[ConceptFigures]:
        """The concepts that a picture shows or was taken for, those with most mistakes first."""
        found = defaultdict[str, list[bool]](list)
        flagged, misnamed = Counter[str](), Counter[str]()
        for each in self.judged:
            (misnamed if each.found else flagged).update(each.false_hits)
            for id, was_named in each.found.items():
                found[id].append(was_named)
        ids = sorted(
            {*found, *flagged, *misnamed},
            key=lambda id: (-found[id].count(False) - flagged[id] - misnamed[id], id),
        )
        return [
            ConceptFigures(
                id,
                self.listed[id].name,
                rate(found[id]) if found[id] else None,
                flagged[id],
                misnamed[id],
                id in self.unsought,
            )
            for id in ids
        ]

    def to_json(self) -> str:
        record = {
            "format": FORMAT,
            **self.setup,
            **self.figures,
            "curve": [{"false_alarms": at, **own} for at, own in self.curve.items()],
            "folders": [{"folder": folder, **own} for folder, own in self.folders.items()],
            "concepts": [*map(vars, self.concepts)],
            "unlisted": self.unlisted,
            "unread": self.unread,
            "pictures": [*map(_picture_record, self.judged)],
        }
        return json.dumps(record, indent=1, default=Estimate.record) + "\n"


def _picture_record(judged: Judged) -> dict[str, Any]:
    hits, near = (
        [{"id": id, "score": round(score, 3), "box": box} for id, (score, box) in each.items()]
        for each in (judged.hits, judged.near)
    )
    record = {"file": judged.picture.file, "shows": [*judged.found], "mistake": judged.mistake}
    return record | {"hits": hits, "near": near}
