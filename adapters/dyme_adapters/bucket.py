"""Bytes by key, in a folder or on S3. A write is atomic: readers see all of it or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from dyme_adapters.errors import NotStored, StoreError


class Bucket:
    """The objects in a folder or under an `s3://` URL. S3 reads the usual `AWS_*` variables."""

    def __init__(self, location: str | Path) -> None:
        self.location = str(location)
        with self._errors():
            self._objects = _connect(self.location)

    def get(self, key: str) -> bytes:
        with self._errors(key):
            return bytes(self._objects.get(key).bytes())

    def put(self, key: str, data: bytes) -> None:
        with self._errors():
            self._objects.put(key, data)

    def delete(self, key: str) -> None:
        with self._errors(key):
            self._objects.delete(key)

    def keys(self, prefix: str) -> list[str]:
        with self._errors():
            return sorted(item["path"] for item in self._objects.list(prefix).collect())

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
