"""Adapters, releases and sample pictures, each named by its digest and checked when read."""

import json
from collections.abc import Callable
from pathlib import Path

from dyme_adapters.adapter import Adapter
from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.errors import AdapterRefused, NotStored, StoreError
from dyme_adapters.release import Release

ADAPTER = "adapters/{}.safetensors"
RELEASE = "releases/{}.json"
SAMPLE = "samples/{}.png"
OFFERS = "offers"
OFFERS_FORMAT = 1


class Corrupt(StoreError):
    """An object's bytes do not match the digest that names it."""

    def __init__(self, key: str, bucket: Bucket) -> None:
        super().__init__(f"{key} in {bucket.location} is corrupt. Restore it from a backup.")


class Store:
    """The files of adapters, releases and samples, in a folder or on S3."""

    on_lost: Callable[[str], None] | None = None
    """Told the digest of an adapter that was asked for, and is missing or corrupt."""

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
        """By digest, a tag that changes whenever that adapter's file does."""
        return {Path(key).stem: tag for key, tag in self.bucket.versions("adapters").items()}

    def put_release(self, release: Release) -> str:
        return self._put(RELEASE, release.to_bytes())

    def release(self, release_id: str) -> Release:
        return Release.from_bytes(self._get(RELEASE, release_id)).known_as(release_id)

    def has_release(self, release_id: str) -> bool:
        return self._has(RELEASE, release_id)

    def put_sample(self, png: bytes) -> str:
        return self._put(SAMPLE, png)

    def sample(self, digest: str) -> bytes:
        return self._get(SAMPLE, digest)

    def offer(self, release: Release) -> None:
        """Leave a release for a server to adopt. Only the server's database puts one in force."""
        history, release_id = self.offer_history(release.fingerprint), self.put_release(release)
        if history[-1:] != [release_id]:
            record = canonical_json({"format": OFFERS_FORMAT, "releases": [*history, release_id]})
            self.bucket.put(f"{OFFERS}/{release.fingerprint}", record.encode())

    def offer_history(self, fingerprint: str) -> list[str]:
        """The ids of the releases offered for a model, oldest first."""
        key = f"{OFFERS}/{fingerprint}"
        try:
            record = json.loads(self.bucket.get(key))
            if record["format"] != OFFERS_FORMAT:
                raise StoreError(f"{key} has format {record['format']}. Upgrade dyme to read it.")
            return record["releases"]
        except NotStored:
            return []
        except (KeyError, TypeError, ValueError) as error:
            raise Corrupt(key, self.bucket) from error

    def offered(self, fingerprint: str) -> Release:
        """The latest release offered for a model, or an empty one."""
        history = self.offer_history(fingerprint)
        return self.release(history[-1]) if history else Release(fingerprint)

    def offers(self) -> list[Release]:
        return [self.offered(key.rpartition("/")[2]) for key in self.bucket.keys(OFFERS)]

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
