"""Bytes by key, in a folder or on S3. A write is atomic: readers see all of it or none."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, MemoryStore, S3Store

from dyme_adapters.errors import NotStored, StoreError

ROOM = 1 << 20
"""The bytes that a disk must have free: about one picture."""


class Bucket:
    """The objects in a folder or under an `s3://` URL. S3 reads the usual `AWS_*` variables."""

    def __init__(self, location: str | Path, *, create: bool = True) -> None:
        """Open the bucket. Without `create`, a missing folder is made only by the first write."""
        self.location = str(location)
        absent = "://" not in self.location and not Path(location).expanduser().exists()
        with self._errors():
            self._objects = MemoryStore() if absent and not create else _connect(self.location)

    @property
    def is_absent(self) -> bool:
        """Whether it is a folder that has yet to be made."""
        return isinstance(self._objects, MemoryStore)

    def get(self, key: str) -> bytes:
        with self._errors(key):
            return bytes(self._objects.get(key).bytes())

    def put(self, key: str, data: bytes) -> None:
        with self._errors():
            if self.is_absent:
                self._objects = _connect(self.location)
            self._objects.put(key, data)

    def delete(self, key: str) -> None:
        with self._errors(key):
            self._objects.delete(key)

    def keys(self, prefix: str) -> list[str]:
        return sorted(self.versions(prefix))

    def versions(self, prefix: str) -> dict[str, str]:
        """Map each key under `prefix` to an ETag, which changes whenever that object does."""
        with self._errors():
            return {
                item["path"]: str(item["e_tag"]) for item in self._objects.list(prefix).collect()
            }

    def written_before(self, moment: datetime) -> Iterator[list[str]]:
        """List the keys of all objects that are older than `moment`, a page at a time."""
        with self._errors():
            for page in self._objects.list(chunk_size=1000):
                yield [item["path"] for item in page if item["last_modified"] < moment]

    def check_writable(self) -> None:
        """Write, read and delete one object. In a folder, it is large enough to need room."""
        key = f"probe-{secrets.token_hex(8)}"
        self.put(key, bytes(0 if "://" in self.location else ROOM))
        try:
            self.get(key)
        finally:
            self.delete(key)

    @contextmanager
    def _errors(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            if key and isinstance(error, FileNotFoundError):
                raise NotStored(f"The store at {self.location} has no {key}.") from error
            cause = str(error).splitlines()[0]
            raise StoreError(f"The store at {self.location} cannot be used: {cause}") from error


def _connect(location: str) -> LocalStore | S3Store:
    if location.startswith("s3://"):
        # obstore retries for three minutes by default, and a request would hang on it.
        patience = timedelta(seconds=5)
        return S3Store.from_url(
            location, retry_config={"max_retries": 3, "retry_timeout": patience}
        )
    if "://" in location:
        raise StoreError(f"{location} is not a store. Give a folder or an s3:// URL.")
    return LocalStore(Path(location).expanduser(), mkdir=True, automatic_cleanup=True)
