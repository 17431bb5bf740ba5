"""Computes what uploading or withdrawing a notice would start and stop matching, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from dyme.concepts.concept import Concept
from dyme_service.policy.names import Names
from dyme_service.policy.notices.difference import Rule, only_in, refused_groups, unlicensed_in
from dyme_service.policy.notices.notice import LIVE, Notice
from dyme_service.policy.notices.transitions import applied, come_due
from dyme_service.policy.snapshot import Policy, Scope


@dataclass(frozen=True)
class DatedRule(Rule):
    """A rule for matching a concept, with the dates between which a change adds or removes it."""

    since: datetime | None
    """When the rule is added or removed, or None if that happens immediately."""
    until: datetime | None = None
    """When a removed rule comes back, or None if its removal is permanent."""


@dataclass(frozen=True)
class Effect:
    """The matching rules that an upload or a withdrawal gains and loses, now or on later dates."""

    now: datetime
    before: Policy
    after: Policy
    """The policy immediately after the change, before any scheduled notice takes effect."""
    ended: tuple[Notice, ...]
    """The notices that the change withdraws or replaces, each with its `ended_at` set."""
    losses: tuple[DatedRule, ...]
    gains: tuple[DatedRule, ...]

    @property
    def lifted(self) -> list[Concept]:
        """The concepts, without series and brands, whose names permanently stop matching."""
        return [rule.concept for rule in self.losses if rule.kind == "name" and not rule.until]


def effect_of(policy: Policy, changed: Sequence[Notice], now: datetime) -> Effect:
    """Compare `policy` with what it would be if the `changed` notices were stored."""
    live, ids = policy.scope.notices, {notice.id for notice in changed}
    after = applied(live, changed)
    touched = [notice for notice in (*live, *changed) if notice.id in ids]
    # What another notice still covers is lost on the day that an amendment ends that one.
    waiting = (*(n for n in touched if n.status == "scheduled"), *(n for n in live if n.amends))
    dates = sorted({now, *(notice.effective_at for notice in waiting)})
    start = next((notice.effective_at for notice in changed if notice.status in LIVE), None)

    @cache
    def policy_on(with_change: bool, date: datetime) -> Policy:
        notices = after if with_change else live
        notices = applied(notices, come_due(notices, date))
        if [(n.id, n.status) for n in notices] == [(n.id, n.status) for n in live]:
            return policy
        return policy.under(Scope(0, notices, None, policy.scope, policy.lineage))

    @cache
    def names(with_change: bool, date: datetime) -> Names:
        return Names(policy_on(with_change, date).hierarchy)

    losses: dict[tuple[str, str, str], DatedRule] = {}
    for date in dates:
        old = names(False, date)
        lost = only_in(old, names(True, date))
        postponed = lost and start and date < start
        permanent = {*map(_key, only_in(old, names(True, start)) if start and postponed else lost)}
        for rule in lost:
            until = None if _key(rule) in permanent else start
            dated = DatedRule(**vars(rule), since=None if date == now else date, until=until)
            losses.setdefault(_key(rule), dated)
    gained = unlicensed_in(policy_on(True, start or now), policy_on(False, start or now))
    if start:
        new, old = names(True, start), names(False, start)
        gained = [*only_in(new, old), *refused_groups(new.hierarchy, old.hierarchy), *gained]
    later = come_due(after, start) if start else ()
    return Effect(
        now,
        policy,
        policy_on(True, now),
        ended=(
            *(notice for notice in changed if notice.status not in LIVE),
            *(notice for notice in later if notice.replaced_by in ids),
        ),
        losses=tuple(losses.values()),
        gains=tuple(DatedRule(**vars(r), since=None if start == now else start) for r in gained),
    )


def _key(rule: Rule) -> tuple[str, str, str]:
    return rule.concept.id, rule.kind, rule.text
