"""The proof that goes with one image. It is kept after the image has expired."""

from dataclasses import dataclass, replace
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
class LicensedConcept(ErasedConcept):
    """A listed concept that the prompt invoked, and the licence under which it was not erased."""

    licence: str
    reference: str


@dataclass(frozen=True)
class SeenConcept:
    """A listed concept that the guard saw in an image."""

    id: str
    name: str


@dataclass(frozen=True)
class Receipt:
    """What one image was asked for as, what was erased from it, and under which policy."""

    id: str
    job_id: str
    created_at: datetime
    tenant: str
    """Empty for a trial in the console, which no customer receives."""
    key_id: str
    sha256: str
    """The hash of the image's file."""
    prompt: str
    """The prompt as it was sent."""
    request: Request
    """The request as the model read it: names as listed or their stand-ins, defaults set."""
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
    licensed: tuple[LicensedConcept, ...] | None = None
    """None in the receipts of 0.1.0, which did not record it."""
    observed: tuple[SeenConcept, ...] = ()
    """What the image left with, where `guard` is `observed`."""
    prompt_deleted_at: datetime | None = None
    matcher: str | None = None
    """The encoder that compared it with the reference pictures in force, if any did."""

    def without_prompt(self, at: datetime) -> "Receipt":
        """The receipt with none of the caller's words, and so with no plan."""
        return replace(
            self,
            prompt="",
            request=replace(self.request, prompt="", negative_prompt=""),
            concepts=tuple(replace(concept, matched="") for concept in self.concepts),
            licensed=self.licensed and tuple(replace(c, matched="") for c in self.licensed),
            plan=None,
            prompt_deleted_at=at,
        )
