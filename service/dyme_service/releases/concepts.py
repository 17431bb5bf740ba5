"""The listed concepts as an officer sees them: their states, and the timeline of a notice."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from dyme.concepts.concept import Concept, slug
from dyme_adapters.errors import NotStored
from dyme_adapters.store import Store
from dyme_service.auth.actor import Actor
from dyme_service.errors import NotFound
from dyme_service.fields import one_concept
from dyme_service.policy.notices.notice import Notice
from dyme_service.policy.policies import Policies
from dyme_service.releases import history
from dyme_service.releases.history import Publication
from dyme_service.releases.in_force import Releases
from dyme_service.releases.status import ConceptStatus, ConceptStatuses, State
from dyme_service.workers.training import lease


@dataclass(frozen=True)
class History:
    status: ConceptStatus
    erased_at: datetime | None
    """Since when it has had an adapter without a break; never before the notice took effect."""
    publications: tuple[Publication, ...]


@dataclass(frozen=True)
class Timeline:
    notice: Notice
    fingerprint: str
    concepts: tuple[History, ...]
    """Every node of the notice, parents before their children."""

    @property
    def erased_at(self) -> datetime | None:
        """When the last of them was erased, or None if one is still waiting."""
        times = [each.erased_at for each in self.concepts]
        return max(filter(None, times), default=None) if all(times) else None


class Concepts:
    def __init__(self, policies: Policies, releases: Releases, store: Store) -> None:
        self._policies, self._releases, self._store = policies, releases, store

    def states(self) -> ConceptStatuses:
        policy, served = self._policies.current(), self._releases.served()
        release, holds = (
            policy.release(served.fingerprint),
            self._releases.holds(served.fingerprint),
        )
        return ConceptStatuses(policy, release, served.composition, holds)

    def search(self, text: str = "", state: State | None = None) -> list[ConceptStatus]:
        """The nodes, parents first, with `text` in their path or an alias."""
        states = self.states()
        listed = states.policy.scope.upcoming.values()
        found = [c for c in listed if _mentions(c, text.strip())] if text.strip() else listed
        return [states.of(c) for c in found if state in (None, states.state(c.id))]

    def get(self, id: str) -> ConceptStatus:
        states = self.states()
        if concept := states.policy.scope.upcoming.get(id):
            return states.of(concept)
        raise NotFound("No listed concept has that id. The list of concepts shows their ids.")

    def counts(self) -> dict[str, int]:
        """Unit concepts, by state."""
        states = self.states()
        found = Counter[str](states.state(c.id) for c in states.policy.scope.upcoming.leaves)
        return {state: found[state] for state in ("scheduled", "blocked", "erased")}

    def timeline(self, notice: Notice) -> Timeline:
        states = self.states()
        with self._policies.database.read() as tx:
            past = history.by_concept(tx, states.release.fingerprint)
        histories = (
            _history(notice, states.of(concept), past.get(concept.id, []))
            for concept in notice.hierarchy.values()
        )
        return Timeline(notice, states.release.fingerprint, tuple(histories))

    def sample(self, digest: str) -> bytes:
        """A PNG that verification made: a row of pictures before, above the same row after."""
        try:
            return self._store.sample(digest)
        except NotStored as error:
            raise NotFound("The store has no sample with that digest.") from error

    def training(self) -> lease.Activity | None:
        """What the training worker is doing, or None if none is running for the served model."""
        return lease.activity(self._policies.database, self._releases.served().fingerprint)

    def retry(self, by: Actor, names: list[str] | None = None) -> list[str]:
        """Try again for these nodes and all under them, or for everything. Returns the stuck."""
        if names is None:
            return self._releases.retry(by)
        listed = self._policies.current().scope.upcoming
        nodes = [one_concept("concepts", listed, name) for name in names]
        return self._releases.retry(by, {c.id for node in nodes for c in listed.under(node.id)})


def _mentions(concept: Concept, text: str) -> bool:
    names = (*concept.path, *concept.aliases)
    return slug(text) in concept.id or any(text.casefold() in name.casefold() for name in names)


def _history(notice: Notice, status: ConceptStatus, publications: list[Publication]) -> History:
    since = None
    for publication in publications:
        if publication.outcome == "removed":
            since = None
        elif publication.outcome == "published":
            since = since or max(publication.at, notice.effective_at)
    waiting = status.state == "blocked" or notice.status == "scheduled"
    too_late = since and notice.ended_at and notice.ended_at < since
    return History(status, None if waiting or too_late else since, tuple(publications))
