"""Licences, each of which lets one tenant draw a listed concept, series or brand unerased."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from itertools import chain
from typing import Literal

from sqlalchemy import insert, select, update

from dyme.concepts.concept import is_within, slug, upwards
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
    """The concept's id when the licence was granted. The licence follows it if it moves."""
    name: str
    reference: str
    status: Literal["active", "ended", "revoked"]
    granted_at: datetime
    granted_by: str
    ends_at: datetime | None

    def held_at(self, moment: datetime) -> bool:
        return self.granted_at <= moment and (self.ends_at is None or moment < self.ends_at)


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
        policy = self._policies.current()
        node = one_concept("concept", policy.scope.upcoming, concept)
        tenant, reference = label("tenant", tenant, required=True), label("reference", reference)
        ends_at = ends_at and moment("ends_at", ends_at)
        terms = {"tenant": tenant, "reference": reference, "ends_at": ends_at}
        with self._policies.change(by) as change:
            if ends_at and ends_at <= change.now:
                raise Invalid("ends_at", "ends_at has passed. Give a later time, or none.")
            same = select(licences).filter_by(status="active", **terms)
            for row in change.tx.execute(same.order_by(licences.c.granted_at)).all():
                known = policy.grants.get(row.id)  # None if it was granted a moment ago.
                if node.id in (known.places if known else {row.concept}):
                    return Licence(*row)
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
        grants = self._policies.current().grants
        active = (licence for licence in self.all() if licence.id in grants)
        return [each for each in active if is_within(concept_id, grants[each.id].places)]

    def search(self, text: str = "") -> list[tuple[Licence, list[tuple[str, ...]]]]:
        """Find the licences that have every word of `text`, each with its concept's paths."""
        found, everything, policy = [], self.all(), self._policies.current()
        words = [slug(word).partition("~")[0] for word in text.split()]
        for licence in everything:
            paths = _paths(licence, policy)
            terms = [licence.id, licence.tenant, licence.reference, licence.status, *chain(*paths)]
            if all(any(word in slug(term) for term in terms) for word in words):
                found.append((licence, paths))
        return found

    def held(self, tenant: str, at: datetime) -> list[Licence]:
        """List the licences that a tenant held at the time `at`."""
        return [licence for licence in self.all(tenant) if licence.held_at(at)]

    def warnings(self, among: Iterable[Licence]) -> dict[str, list[str]]:
        """By licence id, warn of an unknown tenant or a licensed name that is still erased."""
        tenants, policy = self.tenants(), self._policies.current()
        active = (licence for licence in among if licence.id in policy.grants)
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


def _paths(licence: Licence, policy: Policy) -> list[tuple[str, ...]]:
    """Give the paths that a licence frees now or, if there are none, the one it was granted for."""
    listed = policy.scope.upcoming
    if (grant := policy.grants.get(licence.id)) and grant.places:
        return [listed[id].path for id in sorted(grant.places)]
    _, *above = upwards(licence.concept)
    names = (listed[id].name if id in listed else id.rpartition("/")[2] for id in reversed(above))
    return [(*names, licence.name)]


def _shortfalls(licence: Licence, tenants: set[str], policy: Policy) -> Iterator[str]:
    if licence.tenant not in tenants:
        spelt = {tenant.casefold(): tenant for tenant in tenants}
        like = get_close_matches(licence.tenant.casefold(), spelt, 1)
        hint = f' Did you mean "{spelt[like[0]]}"?' if like else ""
        yield f'No key belongs to "{licence.tenant}".{hint}'
    listed, held = policy.scope.upcoming, policy.licensed(licence.tenant)
    freed = [c for id in sorted(policy.grants[licence.id].places) for c in listed.walk(id)]
    if not freed:
        yield (
            f'It frees nothing: the notice that listed "{licence.name}" has ended, dropped it, or '
            "moved it where this licence cannot follow. Another listing needs its own licence."
        )
    elif others := unlicensed_namesakes(freed, listed, held):
        yield (
            f"A name that it covers is also listed as {quoted([*others])}, and is still erased "
            "for that. If it is the same concept, grant that too."
        )
