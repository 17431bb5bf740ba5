"""The proof that goes with one image. It is kept after the image has expired."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from dyme.concepts.resolution import Reason
from dyme.erasure.composition import Composition
from dyme.request import Request

GuardVerdict = Literal["off", "passed", "observed", "retried"]
"""`observed`: the guard saw a listed concept, and is set only to report that."""


@dataclass(frozen=True)
class ErasedConcept:
    id: str
    name: str
    reason: Reason
    matched: str


@dataclass(frozen=True)
class Receipt:
    id: str
    job_id: str
    created_at: datetime
    tenant: str
    key_id: str
    sha256: str
    """Of the image's file."""
    prompt: str
    """As it was sent."""
    request: Request
    """As the model was asked: names as they are listed, and defaults filled in."""
    model: str
    fingerprint: str
    concepts: tuple[ErasedConcept, ...]
    applied: tuple[str, ...]
    composition: Composition
    policy_version: int
    """The one in force when the image was cleared to leave."""
    release: str
    """The one that its adapters came from."""
    guard: GuardVerdict
    judge: str | None
    warnings: tuple[str, ...]
