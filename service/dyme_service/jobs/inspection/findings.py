"""What a worker is asked to inspect, and what it finds."""

from dataclasses import dataclass, field
from typing import Literal

from dyme.judge.hit import Hit
from dyme_service.jobs.extent import PolicyExtent

Subject = Literal["picture", "prompt"]


@dataclass(frozen=True)
class Inspection:
    """A question for a worker: which concepts that this tenant may not draw are in this?"""

    subject: Subject
    key: str
    """A picture's key in the image store, or the id of the job whose prompt it is."""
    tenant: str


@dataclass(frozen=True)
class Findings:
    """A worker's answer. It stands until the policy reaches past `extent`."""

    extent: PolicyExtent
    judge: str | None = None
    hits: dict[str, Hit] = field(default_factory=dict)
    """What a picture shows, by concept id."""
    unerased: tuple[str, ...] = ()
    """The ids of what a job's prompt now invokes, and its images were not drawn without."""
    warnings: tuple[str, ...] = ()
    """What the worker had no means to look for."""
