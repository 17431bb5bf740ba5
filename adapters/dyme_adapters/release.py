"""An immutable record of which adapter erases each concept on one base model."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import ConfigDict, TypeAdapter

from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.changes import differing
from dyme_adapters.errors import StoreError

FORMAT = 2
"""The version of a release's file. Format 1 has fewer fields in an entry, and reads as it is."""


@dataclass(frozen=True)
class Verification:
    """What the judge saw. The counts are of pictures, without the adapter and with it."""

    status: Literal["passed", "unconfirmed", "unverified", "failed"]
    """`unconfirmed`: the judge saw no concept, or too few bystanders, even without the adapter.
    `unverified`: there was no judge."""
    compositions: tuple[str, ...] = ()
    """The compositions that the adapter may be served under."""
    tried: tuple[str, ...] = ()
    """The compositions that the adapter was judged under, whether or not it passed."""
    images: int = 0
    shown_before: int = 0
    shown_after: int = 0
    bystanders_before: int = 0
    bystanders_after: int = 0
    reason: str = ""
    sample: str = ""
    """The digest of a PNG in the store: a row of pictures before, above the same row after."""
    fast: tuple[str, ...] | None = None
    """The compositions that it passed under at the `fast` speed too. None if it was not tried."""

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
    """The name's median score in the pictures that show it. None if the judge saw it in none."""
    rival: float = 0
    lead: float = 0
    """`rival` and `lead` are what dyme 0.2 measured. They are shown, and decide nothing."""
    unseen: bool = False
    """The judge saw it in none, though the model knows the name, and so may yet draw it."""
    examples: str = ""
    """The digest of a file in the store, with regions that show the concept and its look-alikes."""


@dataclass(frozen=True)
class Entry:
    """One concept's adapter in a release, with its verification."""

    # A new field needs only a default: stored entries that lack it still read.
    __pydantic_config__ = ConfigDict(ser_json_inf_nan="constants")

    digest: str
    name: str
    recipe: str
    verification: Verification
    kind: str = ""
    substitute: str = ""
    """The substitute that the list asked for. A change to it or to `kind` calls for training."""
    calibration: Calibration | None = None
    stand_in: StandIn | None = None
    """The words that passed in the name's place. None for a substitute that the adapter draws."""
    contrast: float = 0
    """The lowest contrast that passed with the name alone. At 0 the adapter suffices."""
    joint_contrast: float = 0
    """The lowest contrast that passed in a prompt that also names other concepts."""

    def to_json(self) -> str:
        return _ENTRY.dump_json(self).decode()

    @staticmethod
    def from_json(text: str) -> "Entry":
        return _ENTRY.validate_json(text)


class Slot(NamedTuple):
    """What a release holds for one concept: its adapter, and its latest attempt if that failed."""

    published: Entry | None
    rejected: Entry | None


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
        """The id that the release is stored under or, if it is not stored, its file's hash."""
        return digest_of(self.to_bytes())

    def known_as(self, id: str) -> "Release":
        """Give the release the id that a database or a store has it under."""
        vars(self)["id"] = id
        return self

    def slot(self, concept: str) -> Slot:
        return Slot(self.entries.get(concept), self.rejected.get(concept))

    def changes_since(self, old: "Release") -> dict[str, Slot]:
        ids = differing(old.entries, self.entries) | differing(old.rejected, self.rejected)
        return {id: self.slot(id) for id in sorted(ids)}

    def with_changes(self, changes: Mapping[str, Slot]) -> "Release":
        entries, rejected = dict(self.entries), dict(self.rejected)
        for id, slot in changes.items():
            for part, entry in zip((entries, rejected), slot, strict=True):
                if entry:
                    part[id] = entry
                else:
                    part.pop(id, None)
        return Release(self.fingerprint, entries, rejected)

    def merge(self, attempts: Mapping[str, Entry]) -> "Release":
        """Record verified attempts. Training, importing and adopting all publish through this.

        An attempt that passed is published. One that failed is recorded as rejected, and the
        published adapter stays, unless it is the very adapter that failed.
        """
        changes = {}
        for id, attempt in attempts.items():
            published = self.entries.get(id)
            if published and published.digest == attempt.digest:
                attempt, published = _verified_again(published, attempt), None
            failed = attempt.verification.status == "failed"
            changes[id] = Slot(published, attempt) if failed else Slot(attempt, None)
        return self.with_changes(changes)

    def to_bytes(self) -> bytes:
        return canonical_json({"format": FORMAT, **_RELEASE.dump_python(self)}).encode()

    @staticmethod
    def from_bytes(data: bytes) -> "Release":
        record = json.loads(data)
        if record["format"] not in range(1, FORMAT + 1):
            raise StoreError(f"The release has format {record['format']}. Upgrade dyme to read it.")
        return _RELEASE.validate_python(record)


_ENTRY, _RELEASE = TypeAdapter(Entry), TypeAdapter(Release)


def fullest(releases: Iterable[Release]) -> Release | None:
    """Give the release with the most entries, whose calibrations serve where no model is loaded."""
    return max(releases, key=lambda release: len(release.entries), default=None)


def _verified_again(earlier: Entry, entry: Entry) -> Entry:
    """Combine two verdicts on one adapter. The new one decides the compositions that it tried."""
    old, new = earlier.verification, entry.verification
    if not old.tried:
        return entry
    if not new.tried:  # There was no judge, so all that was measured stands.
        return replace(
            earlier,
            name=entry.name,
            recipe=entry.recipe,
            kind=entry.kind,
            substitute=entry.substitute,
        )
    standing = set(old.compositions) - set(new.tried)
    if new.status == "failed" and not standing:
        return entry
    if old.inconclusive and not new.inconclusive:
        # A conclusive verdict replaces it, unless it saw an erasure under another composition.
        seen_elsewhere = old.shown_before and standing == set(old.compositions)
        if new.status == "passed" or not seen_elsewhere:
            return entry
    # One contrast serves every composition that the adapter has passed under.
    served = [earlier] if new.status == "failed" else [earlier, entry]
    fast = standing.intersection(old.fast or ()).union(new.fast or ())
    return replace(
        entry,
        verification=replace(
            new if new.status in (old.status, "unconfirmed") else old,
            compositions=tuple(sorted({*standing, *new.compositions})),
            tried=tuple(sorted({*old.tried, *new.tried})),
            # A verdict that never tried `fast` must not read as one that failed at it.
            fast=None if new.fast is None else tuple(sorted(fast)),
        ),
        contrast=max(each.contrast for each in served),
        joint_contrast=max(each.joint_contrast for each in served),
    )
