"""Links to one image, which need no key. Each job signs its own, so processes share no secret."""

import hmac
import time
from dataclasses import dataclass

from dyme_service.jobs.job import Job


@dataclass(frozen=True)
class Link:
    """Its parts are text as a URL gave them, and mean nothing until `opens` has said so."""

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
