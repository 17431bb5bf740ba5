"""A job as its row holds it, and what it ends with."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Row

from dyme.erasure.composition import Composition
from dyme.erasure.guard import GuardVerdict
from dyme_service.jobs.coverage import Coverage
from dyme_service.jobs.extent import PolicyExtent
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.problem import Problem
from dyme_service.jobs.receipt import ErasedConcept
from dyme_service.jobs.records import from_record

Status = Literal["queued", "running", "succeeded", "failed", "cancelled", "withheld"]
"""A job's status. `withheld` is never stored: a succeeded job reads so under a later takedown."""
UNFINISHED = ("queued", "running")


@dataclass(frozen=True)
class StoredImage:
    key: str
    seed: int
    receipt: str


@dataclass(frozen=True)
class ErasureSummary:
    """What was erased from a job's images, and under which policy."""

    concepts: tuple[ErasedConcept, ...]
    applied: tuple[str, ...]
    composition: Composition
    policy_version: int
    release: str
    guard: GuardVerdict


@dataclass(frozen=True)
class JobResult:
    images: tuple[StoredImage, ...]
    warnings: tuple[str, ...]
    erasure: ErasureSummary
    coverage: Coverage
    extent: PolicyExtent | None = None
    """What the policy held when the images were made. Results that dyme 0.1.0 wrote have none."""


@dataclass(frozen=True)
class Progress:
    """Denoising steps, summed over a job's images."""

    step: int
    steps: int


@dataclass(frozen=True)
class Job:
    id: str
    tenant: str
    key_id: str
    request_id: str
    link_secret: str
    params: GenerationParams
    created_at: datetime
    status: Status = "queued"
    attempt: int = 0
    deliveries: int = 0
    result: JobResult | None = None
    error: Problem | None = None
    progress: Progress | None = None
    """Its progress, known only to someone who is following the job."""
    pictures: tuple[bytes, ...] = ()
    """The files of `result.images`, once they have been fetched and cleared to leave."""

    @property
    def ended(self) -> bool:
        return self.status not in UNFINISHED

    @classmethod
    def from_row(cls, row: Row[Any]) -> "Job":
        same = {name: value for name, value in row._mapping.items() if name in cls.__annotations__}
        same["result"] = row.result and from_record(JobResult, row.result)
        same["error"] = row.error and from_record(Problem, row.error)
        return cls(params=from_record(GenerationParams, row.request), **same)
