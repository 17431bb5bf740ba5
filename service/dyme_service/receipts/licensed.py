"""Finds the concepts that a request could draw only because of a licence, for its receipt."""

from collections.abc import Sequence

from dyme.concepts.concept import upwards
from dyme.concepts.resolution import Member
from dyme_service.auth.actor import TRIAL_TENANT
from dyme_service.policy.snapshot import Policy
from dyme_service.receipts.receipt import LicensedConcept


def spared_by_licence(prompt: str, tenant: str, policy: Policy) -> Sequence[Member]:
    """The unit concepts that the prompt invokes, and that the tenant's licences cover."""
    if not (licensed := policy.licensed(tenant)):
        return ()
    return policy.resolve(prompt, TRIAL_TENANT).licensed_by(licensed)


def with_licences(policy: Policy, tenant: str, spared: Sequence[Member]) -> list[LicensedConcept]:
    """Pair each concept in `spared` with the tenant's most specific licence that covers it."""
    if not spared:
        return []
    grants = (grant for grant in reversed([*policy.grants.values()]) if grant.tenant == tenant)
    held = {id: grant for grant in grants for id in grant.places}
    return [
        LicensedConcept(m.concept.id, m.concept.name, m.reason, m.matched, row.id, row.reference)
        for m in spared
        for row in [next(held[id] for id in upwards(m.concept.id) if id in held)]
    ]
