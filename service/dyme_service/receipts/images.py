"""The image store, the expiry of jobs with their files, and signed links to images."""

import hmac
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

import structlog

from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import NotStored
from dyme_service.errors import NotFound
from dyme_service.jobs.job import CHECKS, Job
from dyme_service.jobs.queue import JobQueue

EXPIRY_BATCH = 200
"""Rows that one transaction expires, so that it holds up no request for long."""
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

    def put_upload(self, picture: bytes) -> str:
        """Store a picture that was sent for a check, until a worker has looked at it."""
        key = f"{CHECKS}{uuid.uuid4().hex}/{digest_of(picture)}"
        self._bucket.put(key, picture)
        return key

    def get(self, key: str) -> bytes:
        """A stored image, if it still has the hash that its name and its receipt give."""
        picture = self._bucket.get(key)
        if digest_of(picture) != PurePosixPath(key).stem:
            log.error("image_corrupt", key=key, images=self._bucket.location)
            raise NotFound("The job's stored image is damaged. Send it as a new request.")
        return picture

    def delete_jobs(self, job_ids: list[str]) -> None:
        """Delete jobs, with the files that any of their attempts stored."""
        for key in (key for job_id in job_ids for key in self._bucket.keys(job_id)):
            with suppress(NotStored):  # Another process deleted it first.
                self._bucket.delete(key)
        self._queue.forget(job_ids)

    def expire(self, keep_seconds: float) -> bool:
        """Delete a batch of old jobs. True if there may be more."""
        if expired := self._queue.expired(keep_seconds, EXPIRY_BATCH):
            self.delete_jobs(expired)
        return len(expired) == EXPIRY_BATCH
