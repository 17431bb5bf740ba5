"""The release in force for each model. The database is its only authority."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import product

import structlog
from sqlalchemy import select, update

from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.composition import Composition
from dyme.request import is_upstream
from dyme_adapters.errors import StoreError
from dyme_adapters.release import Entry, Release
from dyme_adapters.store import Store
from dyme_service.audit import log as audit
from dyme_service.auth.actor import SYSTEM, Actor
from dyme_service.db.database import lock, now
from dyme_service.db.release_tables import release_history, releases
from dyme_service.db.tables import head
from dyme_service.policy.policies import Change, Policies
from dyme_service.policy.release_rows import record_of, release_at
from dyme_service.policy.snapshot import Policy
from dyme_service.releases import history, holds
from dyme_service.releases.history import Action, Publication, ReleaseRecord, Served
from dyme_service.releases.holds import ROLLBACK, Hold, Holds
from dyme_service.releases.repository import (
    Propose,
    ReleaseRepository,
    Swap,
    merit,
    reopened,
    reusable,
)
from dyme_service.releases.store_copy import copy_to_store

_ANY_RELEASE = select(release_history.c.policy_version).limit(1)
logger = structlog.get_logger()


class Releases(ReleaseRepository[ReleaseRecord]):
    """A server's releases. Each change is a policy version, with an audit entry."""

    def __init__(self, policies: Policies, store: Store) -> None:
        self._policies, self._database, self.store = policies, policies.database, store
        self.on_erased: list[Callable[[float], None]] = []
        """Listeners for the seconds from a concept's upload to its first adapter."""

    def publish(
        self, fingerprint: str, attempts: Mapping[str, Entry], composition: Composition = "additive"
    ) -> ReleaseRecord | None:
        """Merge a trainer's attempts, except where a rollback or a better adapter came first."""
        listed = self.hierarchy()

        def bettered(id: str, new: Entry, old: Entry | None) -> bool:
            if old is None or old.digest == new.digest or id not in listed:
                return False
            return merit(old, listed[id], composition) > merit(new, listed[id], composition)

        def propose(old: Release, held: Holds) -> Swap:
            wanted = {
                id: entry
                for id, entry in attempts.items()
                if ROLLBACK not in held.get(id, ()) and not bettered(id, entry, old.entries.get(id))
            }
            return Swap(old.merge(wanted))

        return self.swap(fingerprint, propose, "published", SYSTEM)

    def reuse(self, change: Change, listed: Hierarchy) -> None:
        """In the change that lists them, give concepts the adapters that their names have."""
        old = self._policies.releases(change.tx).get(history.served_model(change.tx).fingerprint)
        if old and (entries := reusable(old, listed, holds.read(change.tx, old.fingerprint))):
            self._install(change, old, old.merge(entries), "reused")

    def copy_to_store(self, fingerprint: str) -> bool:
        """Let `Store.current` find a model's release. False if the store is away."""
        try:
            copy_to_store(self._policies, self.store, fingerprint)
        except StoreError as error:
            logger.warning("release_unwritten", fingerprint=fingerprint, error=str(error))
            return False
        return True

    def retry(self, by: Actor, concepts: Collection[str] | None = None) -> list[str]:
        """Have these concepts, or all, tried again where they failed or were rolled back.

        The adapters of those that are named are read too, and unpublished if lost or corrupt.
        """
        retried: set[str] = set()

        def propose(old: Release, held: Holds) -> Swap:
            named = old.entries.keys() & (concepts or ())
            lost = {c for c in named if not self.store.has_adapter(old.entries[c].digest)}
            stuck = {c for c in (*held, *old.rejected, *lost) if concepts is None or c in concepts}
            retried.update(stuck)
            lifted = [hold for c in stuck for hold in held.get(c, {}).values()]
            return Swap(reopened(old, stuck, lost), lift=lifted)

        for release in self.releases():
            self.swap(release.fingerprint, propose, "retried", by)
        return sorted(retried)

    def fail(self, fingerprint: str, concept: str, recipe: str, reason: str) -> None:
        """Note that a recipe made no adapter for a concept, and why."""
        with self._database.write() as tx:
            history.register(tx, fingerprint)
            holds.place(tx, fingerprint, [Hold(concept, recipe, reason)])
            audit.append(tx, str(SYSTEM), "training.failed", concept, recipe=recipe, reason=reason)

    def holds(self, fingerprint: str) -> Holds:
        with self._database.read() as tx:
            return holds.read(tx, fingerprint)

    def swap(
        self, fingerprint: str, propose: Propose, action: Action, by: Actor
    ) -> ReleaseRecord | None:
        """Compare and swap. `propose` runs outside the lock, and again if the policy moved."""
        while True:
            policy = self._policies.current()
            old = policy.release(fingerprint)
            swap = propose(old, self.holds(fingerprint))
            if swap == Swap(old):
                return None
            with self._policies.change(by) as change:
                if change.tx.scalar(select(head.c.version)) != policy.version:
                    continue
                holds.lift(change.tx, fingerprint, swap.lift)
                holds.place(change.tx, fingerprint, swap.place)
                record = self._install(change, old, swap.release, action)
            if action in ("published", "adopted"):
                self._announce(policy, swap.release.entries.keys() - old.entries.keys(), record)
            return record

    def serve(
        self, fingerprint: str, composition: Composition = "additive", judged: bool = True
    ) -> None:
        """Note that a worker has started to generate with this model or, for "", that none will.

        Timelines judge each moment by the model and mode that it had, so a change is logged,
        unless it is a model's first start and nothing has been published.
        """
        with self._database.write() as tx:
            lock(tx, "policy")
            before, after = history.served_model(tx), Served(fingerprint, composition, judged)
            history.register(tx, fingerprint)
            row = update(releases).filter_by(fingerprint=fingerprint)
            tx.execute(
                row.values(served_at=now(tx), served_under=composition, served_judged=judged)
            )
            matters = before.composition or is_upstream(fingerprint) or tx.scalar(_ANY_RELEASE)
            if before != after and matters:
                change = {"before": vars(before), "after": vars(after)}
                audit.append(tx, str(SYSTEM), "model.changed", "model", **change)

    def served(self) -> Served:
        with self._database.read() as tx:
            return history.served_model(tx)

    def releases(self) -> list[Release]:
        policy = self._policies.current()
        with self._database.read() as tx:
            return [policy.release(model.fingerprint) for model in history.served_models(tx)]

    def hierarchy(self) -> Hierarchy:
        return self._policies.current().scope.upcoming

    def load(self, release_id: str) -> Release:
        for release in self._policies.current().releases.values():
            if release.id == release_id:
                return release
        with self._database.read() as tx:
            if (record := record_of(tx, release_id)) and record.has_rows:
                return release_at(tx, record)
        return self.store.release(release_id)  # No server has converted it yet, or it is lost.

    def before(self, release: Release) -> Release | None:
        with self._database.read() as tx:
            if not (record := record_of(tx, release.id)) or not record.previous:
                return None
            if not record_of(tx, record.previous):  # Every model starts with the empty release.
                return Release(release.fingerprint).known_as(record.previous)
        return self.load(record.previous)

    def log(self, fingerprint: str) -> list[str]:
        query = select(release_history.c.release_id).filter_by(fingerprint=fingerprint)
        with self._database.read() as tx:
            return list(tx.scalars(query.order_by(release_history.c.policy_version)))

    def history(self, limit: int = 100, offset: int = 0) -> list[ReleaseRecord]:
        """The changes to every model's release, newest first."""
        query = history.RECORDS.order_by(release_history.c.policy_version.desc())
        with self._database.read() as tx:
            return [ReleaseRecord(*row) for row in tx.execute(query.limit(limit).offset(offset))]

    def publications(
        self, fingerprint: str, concepts: Collection[str]
    ) -> dict[str, list[Publication]]:
        """Give what a model's releases did for each of these concepts at least, oldest first."""
        with self._database.read() as tx:
            return history.read_publications(tx, fingerprint, concepts)

    def failures(self, fingerprint: str) -> set[str]:
        """Give the digest of every adapter that has ever been rejected on a model."""
        with self._database.read() as tx:
            return history.read_failures(tx, fingerprint)

    def _install(self, change: Change, old: Release, new: Release, action: Action) -> ReleaseRecord:
        change.afterwards.append(partial(self.copy_to_store, new.fingerprint))
        return history.install(change, old, new, action)

    def _announce(self, policy: Policy, erased: set[str], record: ReleaseRecord) -> None:
        for notice in policy.scope.notices:
            wait = (record.at - notice.received_at).total_seconds()
            listed = notice.hierarchy.keys() & erased
            erased -= listed
            for _, listener in product(listed, self.on_erased):
                listener(wait)
