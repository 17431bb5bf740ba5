"""The image store, the expiry of jobs with their files, and signed links to images."""

import hmac
import re
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath

import structlog

from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import NotStored
from dyme_service.errors import NotFound
from dyme_service.jobs.job import CHECKS, Job
from dyme_service.jobs.queue import JobQueue

EXPIRY_BATCH = 200
"""Rows that one transaction expires, so that it holds up no request for long."""
_JOB_FILE = re.compile(rf"(?P<job>({CHECKS})?[0-9a-f]{{32}})/(input-)?[0-9a-f]{{64}}(\.\w+)?")
"""The key of a job's file. Whatever else an operator keeps in the same place is left alone."""
log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Link:
    """A signed link to one image, as a URL gave it. It is untrusted until `opens` says so."""

    job_id: str
    index: str
    token: str

    @classmethod
    def to(cls, job: Job, index: int, seconds: float) -> "Link":
        return cls(job.id, str(index), _token(job, str(index), str(int(time.time() + seconds))))

    def opens(self, job: Job) -> bool:
        expires = self.token.partition(".")[0]
        signed = hmac.compare_digest(self.token.encode(), _token(job, self.index, expires).encode())
        return signed and time.time() <= int(expires)


def _token(job: Job, index: str, expires: str) -> str:
    signature = hmac.new(job.link_secret.encode(), f"{index}/{expires}".encode(), "sha256")
    return f"{expires}.{signature.hexdigest()}"


def upload_key(sha256: str) -> str:
    """Make a new key in the image store for a picture that was sent for a check."""
    return f"{CHECKS}{uuid.uuid4().hex}/{sha256}"


class ImageStore:
    """Stores each job's files under its id. Only `Clearance` gives an image to a caller."""

    def __init__(self, queue: JobQueue, bucket: Bucket) -> None:
        self._queue, self._bucket = queue, bucket

    def check_writable(self) -> None:
        self._bucket.check_writable()

    def put(self, job: Job, picture: bytes) -> str:
        """Store an image under its hash, so that a worker which lost the job overwrites nothing."""
        key = f"{job.id}/{digest_of(picture)}.{job.params.format}"
        self._bucket.put(key, picture)
        return key

    def put_upload(self, picture: bytes, key: str) -> None:
        """Store a picture that was sent for a check under its `upload_key`, for a worker."""
        self._bucket.put(key, picture)

    def get(self, key: str) -> bytes:
        """A stored image, if it still has the hash that its name and its receipt give."""
        picture = self._bucket.get(key)
        if digest_of(picture) != PurePosixPath(key).stem:
            log.error("image_corrupt", key=key, images=self._bucket.location)
            raise NotFound("The job's stored image is damaged. Send it as a new request.")
        return picture

    def _delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(NotStored):  # Another process deleted it first.
                self._bucket.delete(key)

    def delete_jobs(self, job_ids: list[str]) -> None:
        """Delete jobs, with the files that any of their attempts stored."""
        self._delete(key for job_id in job_ids for key in self._bucket.keys(job_id))
        self._queue.forget(job_ids)

    def delete_orphans(self, keep_seconds: float) -> None:
        """Delete old files that have no job, as a killed process or a restored database leaves."""
        cutoff = datetime.now(UTC) - timedelta(seconds=keep_seconds)
        for keys in self._bucket.written_before(cutoff):
            owners = {key: found["job"] for key in keys if (found := _JOB_FILE.fullmatch(key))}
            existing = self._queue.existing({*owners.values()})
            self._delete(key for key, job_id in owners.items() if job_id not in existing)
        # In a folder, a write that was cut short leaves KEY#N, which a bucket does not list.
        folder = Path(self._bucket.location).expanduser()
        for file in folder.rglob("*#*"):
            key = file.relative_to(folder).as_posix().rpartition("#")[0]
            with suppress(FileNotFoundError):  # The write has finished since.
                if _JOB_FILE.fullmatch(key) and file.stat().st_mtime < cutoff.timestamp():
                    file.unlink()

    def expire(self, keep_seconds: float) -> bool:
        """Delete a batch of old jobs. True if there may be more."""
        if expired := self._queue.expired(keep_seconds, EXPIRY_BATCH):
            self.delete_jobs(expired)
        return len(expired) == EXPIRY_BATCH
