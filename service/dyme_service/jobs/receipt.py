"""The proof that goes with one image. It is kept after the image has expired."""

from dataclasses import dataclass
from datetime import datetime

from dyme.concepts.resolution import Reason
from dyme.erasure.composition import Composition
from dyme.erasure.guard import GuardVerdict
from dyme.erasure.plan import Plan
from dyme.request import Request


@dataclass(frozen=True)
class ErasedConcept:
    """A concept that an image was drawn without, and the words that invoked it."""

    id: str
    name: str
    reason: Reason
    matched: str


@dataclass(frozen=True)
class Receipt:
    """What one image was asked for as, what was erased from it, and under which policy."""

    id: str
    job_id: str
    created_at: datetime
    tenant: str
    key_id: str
    sha256: str
    """The hash of the image's file."""
    prompt: str
    """The prompt as it was sent."""
    request: Request
    """The request as the model read it: names as listed, erased ones negated, defaults set."""
    model: str
    fingerprint: str
    concepts: tuple[ErasedConcept, ...]
    applied: tuple[str, ...]
    composition: Composition
    policy_version: int
    """The policy version in force when the image was cleared to leave."""
    release: str
    """The release that its adapters came from."""
    guard: GuardVerdict
    judge: str | None
    warnings: tuple[str, ...]
    plan: Plan | None = None
    """What the engine ran. Receipts that dyme 0.1.0 wrote have none."""
