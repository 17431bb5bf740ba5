"""Adapters, releases and sample pictures, each named by its digest and checked when read."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter

from dyme_adapters.adapter import Adapter
from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import AdapterRefused, NotStored, StoreError
from dyme_adapters.release import Entry, Release, Slot

ADAPTER = "adapters/{}.safetensors"
RELEASE = "releases/{}.json"
SAMPLE = "samples/{}.png"
SNAPSHOT = "snapshots/{}.json"
EXAMPLES = "examples/{}.npz"
OFFERS = "offers"
PUBLISHED = "published"
FORMAT = 1
"""The version of the files under `offers`, `published` and `snapshots`."""
SAMPLED_ADAPTERS = 10
"""The files that are looked for, to tell whether a store is the one that a release was made in."""

Parsed = TypeVar("Parsed")


class Snapshot(NamedTuple):
    """The digest of a file that holds a whole `ServerCopy`, and which release that is."""

    digest: str
    version: int
    release: str


@dataclass(frozen=True)
class ServerCopy:
    """What a server has published for one model. It leaves this for processes with no database."""

    version: int
    """The policy version that put the release in force."""
    release: str
    offer: str
    """The id of the newest offer at the time, or "" if there was none."""
    slots: dict[str, Slot]
    """Each concept that the server has changed since `snapshot`, even if it now has no adapter."""
    snapshot: Snapshot | None = None
    format: int = FORMAT


_COPY = TypeAdapter(ServerCopy)


class Corrupt(StoreError):
    """An object's bytes do not match the digest that names it."""

    def __init__(self, key: str, bucket: Bucket) -> None:
        super().__init__(f"{key} in {bucket.location} is corrupt. Restore it from a backup.")


class Store:
    """The files of adapters, releases and samples, in a folder or on S3."""

    on_lost: Callable[[str], None] | None = None
    """A callback that gets the digest of a requested adapter that is missing or corrupt."""

    def __init__(self, location: str | Path, *, create: bool = True) -> None:
        self.bucket = Bucket(location, create=create)

    def put_adapter(self, adapter: Adapter) -> str:
        return self._put(ADAPTER, adapter.to_bytes())

    def adapter(self, digest: str) -> Adapter:
        try:
            return Adapter.from_bytes(self._get(ADAPTER, digest))
        except (NotStored, Corrupt) as error:
            if self.on_lost:
                self.on_lost(digest)
            raise AdapterRefused(str(error)) from error

    def has_adapter(self, digest: str) -> bool:
        return self._has(ADAPTER, digest)

    def adapter_versions(self) -> dict[str, str]:
        """Map each stored adapter's digest to an ETag, which changes whenever its file does."""
        return {Path(key).stem: tag for key, tag in self.bucket.versions("adapters").items()}

    def release(self, release_id: str) -> Release:
        return Release.from_bytes(self.release_file(release_id)).known_as(release_id)

    def release_file(self, release_id: str) -> bytes:
        return self._get(RELEASE, release_id)

    def put_sample(self, png: bytes) -> str:
        return self._put(SAMPLE, png)

    def put_examples(self, data: bytes) -> str:
        return self._put(EXAMPLES, data)

    def examples(self, digest: str) -> bytes:
        return self._get(EXAMPLES, digest)

    def copy_entry(self, entry: Entry, source: "Store") -> None:
        """Copy the files that a release's entry names. Without its examples, it still serves."""
        self.put_adapter(source.adapter(entry.digest))
        if entry.verification.sample:
            self.put_sample(source.sample(entry.verification.sample))
        if entry.calibration and entry.calibration.examples:
            with suppress(NotStored, Corrupt):
                self.put_examples(source.examples(entry.calibration.examples))

    def sample(self, digest: str) -> bytes:
        return self._get(SAMPLE, digest)

    def current(self, fingerprint: str) -> Release:
        """Give the release that a process with no database should serve on a model.

        For each concept, that is the later of what `dyme train` offered and what a server on this
        store published, rolled back or removed.
        """
        offer, copy = self.offered(fingerprint), self.server_copy(fingerprint)
        if copy is None:
            return offer
        slots = copy.slots
        if copy.snapshot:
            slots = _COPY.validate_json(self._get(SNAPSHOT, copy.snapshot.digest)).slots | slots
        if copy.offer != offer.id:
            seen = self.release(copy.offer) if copy.offer else Release(fingerprint)
            slots = slots | offer.changes_since(seen)
        return offer.with_changes(slots)

    def all_current(self) -> list[Release]:
        """Give `current` for every model that the store has a release for."""
        return [self.current(each) for each in self._models(OFFERS, PUBLISHED)]

    def server_copy(self, fingerprint: str) -> ServerCopy | None:
        return self._record(f"{PUBLISHED}/{fingerprint}", _COPY.validate_python)

    def put_server_copy(self, fingerprint: str, copy: ServerCopy) -> None:
        self.bucket.put(f"{PUBLISHED}/{fingerprint}", _COPY.dump_json(copy))

    def put_snapshot(self, copy: ServerCopy) -> Snapshot:
        return Snapshot(self._put(SNAPSHOT, _COPY.dump_json(copy)), copy.version, copy.release)

    def belongs_to(self, release: Release) -> bool:
        """Whether this is the store of the server that has `release`, and not a mistyped one."""
        if release.fingerprint in self._models(PUBLISHED):
            return True
        sample = islice(release.entries.values(), SAMPLED_ADAPTERS)
        return any(self.has_adapter(entry.digest) for entry in sample)

    def offer(self, release: Release) -> None:
        """Leave a release for a server to adopt. Only the server's database puts one in force."""
        history, id = self.offer_history(release.fingerprint), release.id
        if not self._has(RELEASE, id):  # An earlier offer keeps its file, and so its id.
            id = self._put(RELEASE, release.to_bytes())
        if history[-1:] != [id]:
            record = canonical_json({"format": FORMAT, "releases": [*history, id]})
            self.bucket.put(f"{OFFERS}/{release.fingerprint}", record.encode())

    def offer_history(self, fingerprint: str) -> list[str]:
        """The ids of the releases offered for a model, oldest first."""
        return self._record(f"{OFFERS}/{fingerprint}", lambda record: record["releases"]) or []

    def offered(self, fingerprint: str) -> Release:
        """The latest release offered for a model, or an empty one."""
        history = self.offer_history(fingerprint)
        return self.release(history[-1]) if history else Release(fingerprint)

    def offers(self) -> list[Release]:
        return [self.offered(each) for each in self._models(OFFERS)]

    def _models(self, *folders: str) -> list[str]:
        return sorted({Path(key).name for folder in folders for key in self.bucket.keys(folder)})

    def _record(self, key: str, parse: Callable[[dict], Parsed]) -> Parsed | None:
        """Read a JSON file that is rewritten in place. None if there is none."""
        try:
            record = json.loads(self.bucket.get(key))
            if record["format"] != FORMAT:
                raise StoreError(f"{key} has format {record['format']}. Upgrade dyme to read it.")
            return parse(record)
        except NotStored:
            return None
        except (KeyError, TypeError, ValueError) as error:
            raise Corrupt(key, self.bucket) from error

    def _put(self, pattern: str, data: bytes) -> str:
        digest = digest_of(data)
        self.bucket.put(pattern.format(digest), data)
        return digest

    def _has(self, pattern: str, digest: str) -> bool:
        """Whether an object is there and whole. It is read to tell."""
        try:
            self._get(pattern, digest)
        except (NotStored, Corrupt):
            return False
        return True

    def _get(self, pattern: str, digest: str) -> bytes:
        key = pattern.format(digest)
        data = self.bucket.get(key)
        if digest_of(data) != digest:
            raise Corrupt(key, self.bucket)
        return data
