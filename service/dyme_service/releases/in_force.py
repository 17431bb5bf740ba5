"""Publish, import, roll back and retry: each swaps the release in force for one model."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import product

from sqlalchemy import select, update

from dyme.erasure.composition import Composition
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.release import Entry, Release
from dyme_adapters.store import Store
from dyme_service.audit import log as audit
from dyme_service.auth.actor import SYSTEM, Actor
from dyme_service.db.database import now
from dyme_service.db.tables import head, release_history, releases
from dyme_service.errors import Conflict, Invalid, NotFound
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy
from dyme_service.releases import history, holds
from dyme_service.releases.history import Action, ReleaseRecord, Served
from dyme_service.releases.holds import ROLLBACK, Hold, Holds

ROLLED_BACK = "Its adapter was rolled back. Nothing is trained for it until it is retried."


@dataclass(frozen=True)
class Swap:
    release: Release
    place: list[Hold] = field(default_factory=list)
    lift: list[Hold] = field(default_factory=list)


class Releases:
    def __init__(self, policies: Policies, store: Store) -> None:
        self._policies, self._database, self._store = policies, policies.database, store
        self.on_erased: list[Callable[[float], None]] = []
        """Told the seconds from a concept's upload to its first adapter."""

    def publish(self, fingerprint: str, attempts: Mapping[str, Entry]) -> ReleaseRecord | None:
        """Merge a trainer's work, but for what was rolled back or bettered while it trained."""

        def plan(old: Release, held: Holds) -> Swap:
            wanted = {
                concept: entry
                for concept, entry in attempts.items()
                if ROLLBACK not in held.get(concept, ())
                and not _bettered(entry, old.entries.get(concept))
            }
            return Swap(old.merge(wanted))

        return self.swap(fingerprint, plan, "published", SYSTEM)

    def admit(
        self, fingerprint: str, entries: Mapping[str, Entry], by: Actor
    ) -> ReleaseRecord | None:
        """Merge adapters that someone has asked for by name, whatever came before."""
        return self.swap(fingerprint, lambda *now: admitting(entries, *now), "imported", by)

    def rollback(
        self, by: Actor, *, to: str | None = None, fingerprint: str | None = None
    ) -> ReleaseRecord:
        """Return to the release before, or to the one whose id starts with `to`."""
        fingerprint = fingerprint or self.served().fingerprint
        target = self._before(fingerprint) if to is None else self.get(to)

        def plan(old: Release, held: Holds) -> Swap:
            kept = {(concept, entry.digest) for concept, entry in target.entries.items()}
            undone = [(c, e.digest) for c, e in old.entries.items() if (c, e.digest) not in kept]
            earlier = [causes[ROLLBACK] for causes in held.values() if ROLLBACK in causes]
            restored = {h.concept: h for h in earlier if (h.concept, h.digest) in kept}
            placed = [Hold(c, ROLLBACK, ROLLED_BACK, d) for c, d in undone if c not in restored]
            return Swap(target, placed, list(restored.values()))

        if record := self.swap(target.fingerprint, plan, "rolled_back", by):
            return record
        raise Conflict("That release is already in force.")

    def retry(self, by: Actor, concepts: Collection[str] | None = None) -> list[str]:
        """Have these concepts, or all, tried again where they failed or were rolled back.

        The adapters of those that are named are read too, and unpublished if lost or corrupt.
        """
        retried: set[str] = set()

        def plan(old: Release, held: Holds) -> Swap:
            named = old.entries.keys() & (concepts or ())
            lost = {c for c in named if not readable(self._store, old.entries[c])}
            stuck = {c for c in (*held, *old.rejected, *lost) if concepts is None or c in concepts}
            retried.update(stuck)
            entries = {c: entry for c, entry in old.entries.items() if c not in lost}
            rejected = {c: entry for c, entry in old.rejected.items() if c not in stuck}
            lifted = [hold for c in stuck for hold in held.get(c, {}).values()]
            return Swap(Release(old.fingerprint, entries, rejected), lift=lifted)

        for model in self.models():
            self.swap(model.fingerprint, plan, "retried", by)
        return sorted(retried)

    def fail(self, fingerprint: str, concept: str, recipe: str, reason: str) -> None:
        """Note that a recipe made no adapter for a concept, and why."""
        with self._database.write() as tx:
            history.register(tx, fingerprint)
            holds.place(tx, fingerprint, [Hold(concept, recipe, reason)])
            audit.append(tx, SYSTEM, "training.failed", concept, recipe=recipe, reason=reason)

    def holds(self, fingerprint: str) -> Holds:
        with self._database.read() as tx:
            return holds.read(tx, fingerprint)

    def swap(
        self, fingerprint: str, plan: Callable[[Release, Holds], Swap], action: Action, by: Actor
    ) -> ReleaseRecord | None:
        """Compare and swap: the store is written outside the lock, so a lost race starts again."""
        while True:
            policy = self._policies.current()
            old = policy.release(fingerprint)
            swap = plan(old, self.holds(fingerprint))
            if swap == Swap(old):
                return None
            self._store.put_release(swap.release)
            with self._policies.change(by) as change:
                if change.tx.scalar(select(head.c.version)) != policy.version:
                    continue
                holds.lift(change.tx, fingerprint, swap.lift)
                holds.place(change.tx, fingerprint, swap.place)
                record = history.install(change, old, swap.release, action)
            if action in ("published", "adopted"):
                self._announce(policy, swap.release.entries.keys() - old.entries.keys(), record)
            return record

    def serve(self, fingerprint: str, composition: Composition = "additive") -> None:
        """Note that a worker has started to generate with this model."""
        with self._database.write() as tx:
            history.register(tx, fingerprint)
            row = update(releases).filter_by(fingerprint=fingerprint)
            tx.execute(row.values(served_at=now(tx), served_under=composition))

    def served(self) -> Served:
        """What the newest generating worker runs. Concept states speak of that."""
        return next(iter(self.models()), Served(""))

    def models(self) -> list[Served]:
        newest = releases.c.served_at.desc().nulls_last(), releases.c.fingerprint
        query = select(releases.c.fingerprint, releases.c.served_under).order_by(*newest)
        with self._database.read() as tx:
            return [Served(*row) for row in tx.execute(query)]

    def get(self, prefix: str) -> Release:
        """A release that is or was in force, by its id or the start of it."""
        starts = release_history.c.release_id.startswith(prefix, autoescape=True)
        with self._database.read() as tx:
            ids = tx.scalars(select(release_history.c.release_id).where(starts).distinct()).all()
        if not ids or not prefix:
            raise NotFound("No release has that id. The list of releases shows their ids.")
        if len(ids) > 1:
            raise Invalid("release", "Several releases have an id that starts so. Give more of it.")
        in_force = {r.id: r for r in self._policies.current().releases.values()}
        return in_force.get(ids[0]) or self._store.release(ids[0])

    def history(
        self, limit: int = 100, offset: int = 0, fingerprint: str | None = None
    ) -> list[ReleaseRecord]:
        query = select(release_history).order_by(release_history.c.policy_version.desc())
        if fingerprint is not None:
            query = query.filter_by(fingerprint=fingerprint)
        with self._database.read() as tx:
            return [ReleaseRecord(*row) for row in tx.execute(query.limit(limit).offset(offset))]

    def _before(self, fingerprint: str) -> Release:
        in_force, empty = self._policies.current().release(fingerprint), Release(fingerprint)
        with self._database.read() as tx:
            previous = history.predecessor(tx, in_force) if in_force.entries else None
        if previous is None:
            raise Conflict("There is no earlier release for that model to roll back to.")
        return empty if previous == empty.id else self._store.release(previous)

    def _announce(self, policy: Policy, erased: set[str], record: ReleaseRecord) -> None:
        for notice in policy.scope.notices:
            wait = (record.at - notice.received_at).total_seconds()
            listed = {concept for concept in erased if concept in notice.hierarchy}
            erased -= listed
            for _, listener in product(listed, self.on_erased):
                listener(wait)


def admitting(entries: Mapping[str, Entry], old: Release, held: Holds) -> Swap:
    passed = [c for c, entry in entries.items() if entry.verification.status != "failed"]
    return Swap(old.merge(entries), lift=[h for c in passed for h in held.get(c, {}).values()])


def readable(store: Store, entry: Entry) -> bool:
    try:
        store.adapter(entry.digest)
    except AdapterRefused:
        return False
    return True


def _bettered(attempt: Entry, published: Entry | None) -> bool:
    """Is this an `instant` adapter that arrives after a trained one which does all it does?"""
    return (
        published is not None
        and attempt.recipe == "instant" != published.recipe
        and (attempt.name, attempt.kind, attempt.substitute)
        == (published.name, published.kind, published.substitute)
        and set(attempt.verification.tried) <= set(published.verification.compositions)
    )
