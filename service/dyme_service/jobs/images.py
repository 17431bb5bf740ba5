"""Stored images. Whenever one is fetched, it is checked again against the policy in force."""

from contextlib import suppress
from dataclasses import replace

from dyme_adapters.bucket import Bucket
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import NotStored
from dyme_service.errors import Forbidden, NotFound
from dyme_service.jobs.job import Job
from dyme_service.jobs.links import Link
from dyme_service.jobs.problem import WITHHELD, JobFailed
from dyme_service.jobs.repository import JobRepository
from dyme_service.policy.policies import Policies

EXPIRY_BATCH = 200


class ImageStore:
    def __init__(self, policies: Policies, repository: JobRepository, bucket: Bucket) -> None:
        self._policies, self._repository, self._bucket = policies, repository, bucket

    def check_reachable(self) -> None:
        with suppress(NotStored):
            self._bucket.get("probe")

    def put(self, job: Job, picture: bytes) -> str:
        """Named by its hash, so that a worker which has lost the job overwrites nothing."""
        key = f"{job.id}/{digest_of(picture)}.{job.params.format}"
        self._bucket.put(key, picture)
        return key

    def cleared(self, job: Job, which: slice = slice(None)) -> Job:
        """The job with its pictures, or withheld. The check comes last, just before they leave."""
        if job.result is None:
            return job
        try:
            pictures = tuple(self._bucket.get(image.key) for image in job.result.images[which])
        except NotStored as error:
            raise NotFound("The job's images have expired. Send it as a new request.") from error
        if job.result.coverage.holds(job.params, job.tenant, self._policies.current()):
            return replace(job, pictures=pictures)
        return replace(job, status="withheld", result=None, error=WITHHELD)

    def open(self, link: Link) -> Job:
        """The link's job, with that one picture."""
        job = self._repository.find(link.job_id)
        if job is None or not link.opens(job):
            raise Forbidden("This link has expired, or is not one that the server made.")
        job = self.cleared(job, slice(int(link.index), int(link.index) + 1))
        if job.error:
            raise JobFailed(job.error)
        return job

    def expire(self, keep_seconds: float) -> bool:
        """Delete some old jobs, with whatever any attempt stored. True if there may be more."""
        expired = self._repository.expired(keep_seconds, EXPIRY_BATCH)
        for job_id in expired:
            for key in self._bucket.keys(job_id):
                with suppress(NotStored):  # Another process is at it too.
                    self._bucket.delete(key)
        if expired:
            self._repository.forget(expired)
        return len(expired) == EXPIRY_BATCH
