"""An immutable record of which adapter erases each concept on one base model."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from json.encoder import encode_basestring
from typing import Any, Literal

from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import StoreError

FORMAT = 2
"""Format 1 lacks the fields in `MEASURED`. A release that has none of them is written so."""
MEASURED = ("calibration", "stand_in", "contrast", "joint_contrast")


@dataclass(frozen=True)
class Verification:
    """What the judge saw. The counts are of pictures, without the adapter and with it."""

    status: Literal["passed", "unconfirmed", "unverified", "failed"]
    """`unconfirmed`: the judge saw no concept, or too few bystanders, even without the adapter.
    `unverified`: there was no judge."""
    compositions: tuple[str, ...] = ()
    """Those that the adapter may be served under."""
    tried: tuple[str, ...] = ()
    """Those that it has been judged under, whether or not it passed."""
    images: int = 0
    shown_before: int = 0
    shown_after: int = 0
    bystanders_before: int = 0
    bystanders_after: int = 0
    reason: str = ""
    sample: str = ""
    """The digest of a PNG in the store: a row of pictures before, above the same row after."""

    @property
    def lacks_bystanders(self) -> bool:
        """Whether the judge looked, and saw no bystander without the adapter or none with it."""
        return bool(self.images) and not (self.bystanders_before and self.bystanders_after)

    @property
    def inconclusive(self) -> bool:
        """Whether some check saw nothing, so that a later verdict on the adapter replaces this."""
        if self.status == "passed":
            return self.lacks_bystanders
        return self.status != "failed"


@dataclass(frozen=True)
class StandIn:
    """Words that take a name's place, and the contrast with the name that they need."""

    words: str
    contrast: float = 0


@dataclass(frozen=True)
class Calibration:
    """What one judge makes of the model's own pictures of a concept."""

    judge: str
    """The judge's fingerprint."""
    own: float | None = None
    """The median score of those in which it saw the concept. None if it saw it in none."""
    rival: float = 0
    """The score of the pictures that are most like it and are not it."""
    lead: float = 0
    """The least by which its name must beat a kindred noun, such as "lion". It may be negative."""
    unseen: bool = False
    """The judge saw it in none, though the model knows the name, and so may yet draw it."""


@dataclass(frozen=True)
class Entry:
    """One concept's adapter in a release, with its verification."""

    digest: str
    name: str
    recipe: str
    verification: Verification
    kind: str = ""
    substitute: str = ""
    """With `kind`, what the list asked for. When the list changes them, it is trained again."""
    calibration: Calibration | None = None
    stand_in: StandIn | None = None
    """The words that passed in the name's place. None for a substitute that the adapter draws."""
    contrast: float = 0
    """The least that passed for its name alone. At 0 the adapter suffices."""
    joint_contrast: float = 0
    """The same, for a prompt that names others too."""

    @cached_property
    def _json(self) -> tuple[str, int]:
        """Its record, and the format that this needs. Every later release writes it again."""
        record = {
            each.name: vars(value) if is_dataclass(value) else value
            for each in fields(self)
            if (value := getattr(self, each.name)) or each.name not in MEASURED
        }
        return canonical_json(record), FORMAT if record.keys() & MEASURED else 1


@dataclass(frozen=True)
class Release:
    """The adapters that are published for one base model."""

    fingerprint: str
    entries: Mapping[str, Entry] = field(default_factory=dict)
    """The published adapters, by concept id."""
    rejected: Mapping[str, Entry] = field(default_factory=dict)
    """Each concept's latest attempt, where it failed verification. These are never served."""

    @cached_property
    def id(self) -> str:
        return digest_of(self.to_bytes())

    def merge(self, attempts: Mapping[str, Entry]) -> "Release":
        """Publish what passed. What failed is recorded, and any other adapter before it stays."""
        failed = {c: e for c, e in attempts.items() if e.verification.status == "failed"}
        passed = {c: e for c, e in attempts.items() if c not in failed}
        earlier = {c: e for c, e in self.rejected.items() if c not in passed}
        disproved = {
            concept
            for concept, entry in failed.items()
            if (old := self.entries.get(concept))
            and old.digest == entry.digest
            and old.verification.inconclusive
        }
        standing = {c: e for c, e in self.entries.items() if c not in disproved}
        return Release(self.fingerprint, standing | passed, earlier | failed)

    def to_bytes(self) -> bytes:
        return self._bytes

    def known_as(self, id: str) -> "Release":
        """This release, told the id that it is stored under, which is slow to work out."""
        vars(self)["id"] = id
        return self

    @cached_property
    def _bytes(self) -> bytes:
        """Canonical JSON, put together from each entry's own."""
        format = max(
            (e._json[1] for e in (*self.entries.values(), *self.rejected.values())), default=1
        )
        return (
            f'{{"entries":{_object(self.entries)},"fingerprint":{canonical_json(self.fingerprint)},'
            f'"format":{format},"rejected":{_object(self.rejected)}}}'
        ).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Release":
        record = json.loads(data)
        if record["format"] not in range(1, FORMAT + 1):
            raise StoreError(f"The release has format {record['format']}. Upgrade dyme to read it.")
        return cls(record["fingerprint"], _entries(record["entries"]), _entries(record["rejected"]))


def fullest(releases: Iterable[Release]) -> Release | None:
    """The one with the most entries, whose calibrations serve where no model is loaded."""
    return max(releases, key=lambda release: len(release.entries), default=None)


def _object(entries: Mapping[str, Entry]) -> str:
    members = (f"{encode_basestring(id)}:{entries[id]._json[0]}" for id in sorted(entries))
    return f"{{{','.join(members)}}}"


def _entries(records: Mapping[str, Any]) -> dict[str, Entry]:
    def entry(verification: dict[str, Any], **given: Any) -> Entry:
        lists: dict[str, Any] = {key: tuple(verification[key]) for key in ("compositions", "tried")}
        kinds: dict[str, Any] = {"calibration": Calibration, "stand_in": StandIn}
        parts = {name: kind(**given[name]) for name, kind in kinds.items() if name in given}
        return Entry(verification=Verification(**verification | lists), **given | parts)

    return {concept: entry(**record) for concept, record in records.items()}
