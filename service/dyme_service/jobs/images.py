"""Stored images. Whenever one is fetched, it is checked again against the policy in force."""

import hmac
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import structlog

from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import NotStored
from dyme_service.errors import Forbidden, NotFound
from dyme_service.jobs.clearance import Clearance
from dyme_service.jobs.job import Job
from dyme_service.jobs.problem import JobFailed
from dyme_service.jobs.repository import JobRepository
from dyme_service.policy.policies import Policies

EXPIRY_BATCH = 200
SENT = "checks/"
"""Where a picture that was sent for a check lies until a worker has looked at it."""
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
    """Stores images, and gives one out only if the policy in force allows it."""

    def __init__(
        self, policies: Policies, repository: JobRepository, bucket: Bucket, clearance: Clearance
    ) -> None:
        self._policies, self._repository, self._bucket = policies, repository, bucket
        self._clearance = clearance

    def check_writable(self) -> None:
        self._bucket.check_writable()

    def put(self, job: Job, picture: bytes) -> str:
        """Store an image under its hash, so that a worker which lost the job overwrites nothing."""
        key = f"{job.id}/{digest_of(picture)}.{job.params.format}"
        self._bucket.put(key, picture)
        return key

    def put_sent(self, picture: bytes) -> str:
        key = f"{SENT}{uuid.uuid4().hex}/{digest_of(picture)}"
        self._bucket.put(key, picture)
        return key

    def cleared(self, job: Job, which: slice = slice(None)) -> Job:
        """The job with its pictures, or withheld. The check comes last, just before they leave.

        Raises Uninspected if a worker must look first, which `JobTracker` waits for.
        """
        if job.result is None:
            return job
        keys = [image.key for image in job.result.images[which]]
        try:
            pictures = tuple(map(self.get, keys))
        except NotStored as error:
            raise NotFound("The job's images have expired. Send it as a new request.") from error
        if problem := self._clearance.objection(job, job.result, keys, self._policies.current()):
            return replace(job, status="withheld", result=None, error=problem)
        return replace(job, pictures=pictures)

    def get(self, key: str) -> bytes:
        """A stored image, if it still has the hash that its name and its receipt give."""
        picture = self._bucket.get(key)
        if digest_of(picture) != PurePosixPath(key).stem:
            log.error("image_corrupt", key=key, images=self._bucket.location)
            raise NotFound("The job's stored image is damaged. Send it as a new request.")
        return picture

    def open(self, link: Link) -> Job:
        """The link's job, with that one picture."""
        job = self._repository.find(link.job_id)
        if job is None or not link.opens(job):
            raise Forbidden("This link has expired, or is not one that the server made.")
        job = self.cleared(job, slice(int(link.index), int(link.index) + 1))
        if job.error:
            raise JobFailed(job.error)
        return job

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(NotStored):  # Another process is at it too.
                self._bucket.delete(key)

    def expire(self, keep_seconds: float) -> bool:
        """Delete some old jobs, with whatever any attempt stored. True if there may be more."""
        expired = self._repository.expired(keep_seconds, EXPIRY_BATCH)
        for job_id in expired:
            self.delete(self._bucket.keys(job_id))
        if expired:
            self._repository.forget(expired)
        return len(expired) == EXPIRY_BATCH
