"""Counts, for each notice in force, the requests and checks that named or showed its concepts.

A count is written when its request is answered, so no later change to the policy can alter it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from dyme.concepts.concept import is_within, upwards
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolution import NAMED, Reason, Resolution
from dyme.errors import ConceptBlocked, ConceptRefused, OutputBlocked
from dyme_service.auth.actor import TRIAL_TENANT
from dyme_service.db.database import Database
from dyme_service.db.tables import outcome_counts
from dyme_service.db.upsert import upsert
from dyme_service.policy.snapshot import Policy, Scope
from dyme_service.policy.users import count_user

Source = Literal["request", "check"]
Found = Literal["named", "shown"]
Result = Literal["erased", "filtered", "refused", "blocked", "licensed", "delivered", "listed"]
REASONS: dict[Found, tuple[Reason, ...]] = {
    "named": (*NAMED, "ancestor", "description"),
    "shown": ("guard", "picture"),
}
"""What counts as naming or showing a concept. One that is erased unasked is neither."""


class Outcome(NamedTuple):
    """Where a notice's concept was found, and what became of the request or the check."""

    source: Source
    found: Found
    result: Result


def found_as(found: Found, concepts: Iterable[tuple[str, Reason]]) -> set[str]:
    """Pick the ids of the concepts whose reasons mean that they were named, or shown."""
    return {id for id, reason in concepts if reason in REASONS[found]}


def count(tx: Connection, policy: Policy, tenant: str, ids: Mapping[Outcome, set[str]]) -> None:
    """Count one request or check for each notice, under the first outcome that has its concepts."""
    outcomes: dict[str, Outcome] = {}
    for outcome, concepts in ids.items():
        for notice_id in _listing(policy.scope, concepts) if concepts else ():
            outcomes.setdefault(notice_id, outcome)
    if outcomes and tenant != TRIAL_TENANT:  # In one order, so that no two writers deadlock.
        rows = [{"notice_id": id, **outcomes[id]._asdict(), "count": 1} for id in sorted(outcomes)]
        upsert(tx, outcome_counts, rows, add=("count",))


def count_refusal(
    database: Database,
    policy: Policy,
    tenant: str,
    user: str | None,
    refusal: ConceptBlocked | OutputBlocked,
    subset: Resolution,
    shown: Collection[str] = (),
) -> None:
    """Count a refused request, given its prompt's concepts and those seen in its pictures."""
    waiting = isinstance(refusal, ConceptBlocked) and not isinstance(refusal, ConceptRefused)
    named = found_as("named", ((member.concept.id, member.reason) for member in subset.concepts))
    ids = {
        Outcome("request", "shown", "refused"): set(shown),
        Outcome("request", "named", "blocked" if waiting else "refused"): named,
    }
    if named or shown:
        with database.write() as tx:
            count(tx, policy, tenant, ids)
            count_user(tx, tenant, user, named=bool(named), shown=bool(shown), refused=True)


def read_counts(tx: Connection, notice_id: str) -> dict[Outcome, int]:
    columns = outcome_counts.c[*Outcome._fields, "count"]
    rows = tx.execute(select(*columns).filter_by(notice_id=notice_id).order_by(*Outcome._fields))
    return {Outcome(*outcome): number for *outcome, number in rows}


def lists_any(listed: Hierarchy, ids: Collection[str]) -> bool:
    """Whether a list has one of `ids`, or the brand or series of one as a whole."""
    return any(
        node in listed and (node == id or listed.is_leaf(node))
        for id in ids
        for node in upwards(id)
    )


def _listing(scope: Scope, ids: set[str]) -> Iterator[str]:
    """Yield the notices in force that list one of `ids`, or that give one an alias."""
    for notice in scope.in_force:
        if notice.kind == "alias":
            if any(is_within(id, scope.aliased[notice.id]) for id in ids):
                yield notice.id
        elif lists_any(notice.hierarchy, ids):
            yield notice.id
