"""Licences, each of which lets one tenant draw a listed concept, series or brand unerased."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from typing import Literal

from sqlalchemy import insert, select, update

from dyme.concepts.concept import upwards
from dyme.errors import quoted
from dyme_service.auth.actor import Actor
from dyme_service.db.tables import licences
from dyme_service.errors import Invalid, NotFound
from dyme_service.fields import label, moment, one_concept
from dyme_service.policy.names import unlicensed_namesakes
from dyme_service.policy.policies import Policies, licence_terms
from dyme_service.policy.snapshot import Policy


@dataclass(frozen=True)
class Licence:
    id: str
    tenant: str
    concept: str
    name: str
    reference: str
    status: Literal["active", "ended", "revoked"]
    granted_at: datetime
    granted_by: str
    ends_at: datetime | None


class Licences:
    """Grants, revokes and lists licences."""

    def __init__(self, policies: Policies, tenants: Callable[[], set[str]]) -> None:
        """`tenants` returns the tenants that have an API key, to warn of a misspelt one."""
        self._policies, self.tenants = policies, tenants

    def grant(
        self,
        tenant: str,
        concept: str,
        by: Actor,
        *,
        ends_at: datetime | None = None,
        reference: str = "",
    ) -> Licence:
        """License a concept, series or brand by id or name, even under a scheduled notice.

        Granting the same terms again returns the first licence, so one revocation ends both.
        """
        node = one_concept("concept", self._policies.current().scope.upcoming, concept)
        tenant, reference = label("tenant", tenant, required=True), label("reference", reference)
        ends_at = ends_at and moment("ends_at", ends_at)
        terms = {"tenant": tenant, "concept": node.id, "reference": reference, "ends_at": ends_at}
        with self._policies.change(by) as change:
            if ends_at and ends_at <= change.now:
                raise Invalid("ends_at", "ends_at has passed. Give a later time, or none.")
            same = select(licences).filter_by(status="active", **terms)
            if first := change.tx.execute(same).first():
                return Licence(*first)
            id, at = f"lic_{secrets.token_hex(8)}", change.now
            licence = Licence(
                id, tenant, node.id, node.name, reference, "active", at, str(by), ends_at
            )
            change.tx.execute(insert(licences).values(vars(licence)))
            change.record("licences", "licence.granted", id, **licence_terms(licence))
        return licence

    def revoke(self, licence_id: str, by: Actor) -> Licence:
        with self._policies.change(by) as change:
            active = update(licences).filter_by(id=licence_id, status="active")
            revoked = change.tx.execute(active.values(status="revoked", ends_at=change.now))
            row = change.tx.execute(select(licences).filter_by(id=licence_id)).first()
            if revoked.rowcount:
                change.record("licences", "licence.revoked", licence_id, **licence_terms(row))
        if row is None:
            raise NotFound("No licence has that id. The list of licences shows their ids.")
        return Licence(*row)

    def covering(self, concept_id: str) -> list[Licence]:
        """List the active licences for a concept, or for its series or brand."""
        active = (licence for licence in self.all() if licence.status == "active")
        return [each for each in active if each.concept in upwards(concept_id)]

    def held(self, tenant: str, at: datetime) -> list[Licence]:
        """List the licences that a tenant held at the time `at`."""
        granted = (licence for licence in self.all(tenant) if licence.granted_at <= at)
        return [each for each in granted if each.ends_at is None or at < each.ends_at]

    def warnings(self, among: Iterable[Licence]) -> dict[str, list[str]]:
        """By licence id, warn of an unknown tenant or a licensed name that is still erased."""
        tenants, policy = self.tenants(), self._policies.current()
        active = (licence for licence in among if licence.status == "active")
        found = {licence.id: [*_shortfalls(licence, tenants, policy)] for licence in active}
        return {id: warnings for id, warnings in found.items() if warnings}

    def all(self, tenant: str | None = None) -> list[Licence]:
        """List the licences, newest first, including those that have ended."""
        self._policies.current()  # Reading the policy ends any licence that has expired.
        query = select(licences).order_by(licences.c.granted_at.desc(), licences.c.id)
        if tenant is not None:
            query = query.filter_by(tenant=tenant)
        with self._policies.database.read() as tx:
            return [Licence(*row) for row in tx.execute(query)]


def _shortfalls(licence: Licence, tenants: set[str], policy: Policy) -> Iterator[str]:
    if licence.tenant not in tenants:
        spelt = {tenant.casefold(): tenant for tenant in tenants}
        like = get_close_matches(licence.tenant.casefold(), spelt, 1)
        hint = f' Did you mean "{spelt[like[0]]}"?' if like else ""
        yield f'No key belongs to the tenant "{licence.tenant}".{hint}'
    listed, held = policy.scope.upcoming, policy.licensed(licence.tenant)
    if licence.concept not in listed:
        yield f'No notice lists "{licence.name}" as it was when this was granted.'
    elif others := unlicensed_namesakes(listed.walk(licence.concept), listed, held):
        yield (
            f"A name that it covers is also listed as {quoted([*others])}, and is still erased "
            "for that. If it is the same concept, grant that too."
        )
