"""What a request was allowed to draw only because of a licence, for its receipt."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from dyme.concepts.concept import upwards
from dyme.concepts.resolution import Member
from dyme_service.auth.actor import TRIAL_TENANT
from dyme_service.db.tables import licences
from dyme_service.jobs.params import GenerationParams
from dyme_service.jobs.receipt import LicensedConcept
from dyme_service.policy.snapshot import Policy


def spared_by_licence(params: GenerationParams, tenant: str, policy: Policy) -> Sequence[Member]:
    """The unit concepts that the prompt invokes, and that the tenant's licences cover."""
    if not (licensed := policy.licensed(tenant)):
        return ()
    return policy.resolve(params.prompt, TRIAL_TENANT).licensed_by(licensed)


def with_licences(tx: Connection, tenant: str, spared: Sequence[Member]) -> list[LicensedConcept]:
    """Each of `spared` with the nearest of the tenant's active licences above it."""
    if not spared:
        return []
    active = select(licences).filter_by(tenant=tenant, status="active")
    held = {row.concept: row for row in tx.execute(active.order_by(licences.c.granted_at.desc()))}
    return [
        LicensedConcept(m.concept.id, m.concept.name, m.reason, m.matched, row.id, row.reference)
        for m in spared
        for row in [next(held[id] for id in upwards(m.concept.id) if id in held)]
    ]
