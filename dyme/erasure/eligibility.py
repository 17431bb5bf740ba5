"""Whether an adapter may serve a concept. Requests, statuses and training all ask here."""

from dataclasses import dataclass
from typing import Literal

from dyme.concepts.concept import Concept
from dyme_adapters.release import Entry

EligibilityStatus = Literal["passed", "unverified", "untried", "failed", "renamed", "missing"]


@dataclass(frozen=True)
class Eligibility:
    """An adapter's fitness for one concept under one composition."""

    status: EligibilityStatus
    reason: str = ""
    """Why the adapter may not serve, as a clause that can follow a colon."""

    @property
    def servable(self) -> bool:
        return self.status in ("passed", "unverified")


def name_key(name: str) -> str:
    """Give the form in which adapters' names are compared: capitals do not count, accents do."""
    return name.lower()


def is_for_name(entry: Entry, concept: Concept) -> bool:
    """Whether an adapter was made for a concept's name. An id can outlive a change of spelling."""
    return name_key(entry.name) == name_key(concept.name)


def is_as_listed(entry: Entry, concept: Concept) -> bool:
    """Whether an adapter was made for the name, kind and substitute that a concept has now."""
    same_request = (entry.kind, entry.substitute) == (concept.kind, concept.substitute)
    return same_request and is_for_name(entry, concept)


def eligibility(
    entry: Entry | None, concept: Concept, composition: str, *, judged: bool = True
) -> Eligibility:
    """Say whether `entry` may erase `concept` under `composition`, and if not, why.

    A process with no judge can verify nothing, so it serves a published adapter under any
    composition. `unverified` marks that case, and an adapter that was made without a judge.
    """
    if entry is None:
        return Eligibility("missing", "no adapter has been published.")
    if not is_for_name(entry, concept):
        return Eligibility("renamed", "no adapter has been published for this spelling.")
    seen = entry.verification
    fit, tried = composition in seen.compositions, composition in seen.tried
    if seen.status != "failed" and (fit or not judged):
        return Eligibility("passed" if fit and tried else "unverified")
    reason = f"no adapter has passed verification under {composition}."
    return Eligibility("failed" if tried else "untried", reason)
