"""Put in force the adapters that `dyme train` left in the store, or that ship with dyme."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import structlog

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.erasure.composition import Composition
from dyme.erasure.eligibility import eligibility
from dyme_adapters.errors import DymeError
from dyme_adapters.release import Entry, Release
from dyme_adapters.store import Store
from dyme_service.auth.actor import SYSTEM
from dyme_service.policy.policies import Policies
from dyme_service.releases.holds import ROLLBACK, Holds
from dyme_service.releases.in_force import Releases
from dyme_service.releases.incremental import IncrementalFilter
from dyme_service.releases.repository import Swap, admitting, merit

log = structlog.get_logger()


@dataclass
class _Source:
    """A store whose offers are adopted, and the offer that was last read from it."""

    store: Store
    own: bool
    """Whether it is the server's own store, whose offers are requests and not defaults."""
    offer: Release
    offer_id: str = ""
    settled: int | None = None
    """The policy version under which the offer had nothing more to give."""
    useful: IncrementalFilter | None = None

    def refresh(self) -> None:
        """Read the offer again if it names another release, which can be megabytes."""
        for latest in self.store.offer_history(self.offer.fingerprint)[-1:]:
            if latest != self.offer_id:
                self.offer, self.offer_id = self.store.release(latest), latest
                self.settled = self.useful = None


class Adoption:
    """Publishes each offered adapter that is new, or better than the one in force."""

    def __init__(
        self,
        policies: Policies,
        releases: Releases,
        fingerprint: str,
        composition: Composition = "additive",
        bundled: Store | None = None,
    ) -> None:
        self._policies, self._releases, self._store = policies, releases, releases.store
        self._fingerprint, self._composition = fingerprint, composition
        if bundled is None and demo.STORE.is_dir():
            bundled = Store(demo.STORE)
        stores = filter(None, (self._store, bundled))
        self._sources = [_Source(s, s is self._store, Release(fingerprint)) for s in stores]
        self._unannounced = False
        self._trouble = ""

    def start(self) -> None:
        """Adopt, and record that a worker is about to generate with this model."""
        self._unannounced = True
        self.run()

    def run(self) -> None:
        trouble = ""
        for source in self._sources:
            try:
                if self._unannounced:
                    self._releases.serve(self._fingerprint, self._composition)
                    self._unannounced = False
                self._adopt(source)
            except DymeError as error:
                trouble = str(error)
        if trouble and trouble != self._trouble:
            log.warning("adoption_failed", error=trouble)
        self._trouble = trouble

    def _adopt(self, source: _Source) -> None:
        source.refresh()
        policy = self._policies.current()
        if not source.offer.entries or source.settled == policy.version:
            return
        listed = policy.scope.upcoming
        useful = source.useful = source.useful or IncrementalFilter(
            partial(self._useful, source.offer)
        )

        def propose(old: Release, held: Holds) -> Swap:
            offers = {c: source.offer.entries[c] for c in useful(listed, old)}
            gains = {c: self._gain(e, old.entries.get(c), listed[c]) for c, e in offers.items()}
            wanted = {
                c for c, gain in gains.items() if gain > 0 and ROLLBACK not in held.get(c, ())
            }
            if source.own:
                unseen = self._unseen(offers)
                whole = self._store.has_adapter
                wanted = unseen | {c for c in wanted - unseen if whole(offers[c].digest)}
            else:
                for concept in wanted:
                    self._copy(offers[concept], source.store)
            return admitting({concept: offers[concept] for concept in wanted}, old, held)

        self._releases.swap(self._fingerprint, propose, "adopted", SYSTEM)
        source.settled = policy.version

    def _useful(
        self, offer: Release, listed: Mapping[str, Concept], release: Release
    ) -> Iterator[Concept]:
        """The concepts whose offered adapter is at least as good as what they have."""
        for id in offer.entries.keys() & listed.keys():
            if self._gain(offer.entries[id], release.entries.get(id), listed[id]) >= 0:
                yield listed[id]

    def _gain(self, offered: Entry, published: Entry | None, concept: Concept) -> int:
        """Compare an offer with what is published: 1 if better, 0 if as good, -1 if of no use."""
        if eligibility(offered, concept, self._composition).status == "renamed":
            return -1
        if published is None:
            return 1
        if offered.digest == published.digest and self._composition in published.verification.tried:
            return -1
        new, old = (merit(entry, concept, self._composition) for entry in (offered, published))
        return -1 if offered == published else (new > old) - (new < old)

    def _unseen(self, entries: dict[str, Entry]) -> set[str]:
        """The concepts whose entry was never published, so neither replaced nor rolled back."""
        if not entries:
            return set()
        past = self._releases.publications(self._fingerprint, entries)
        return {c for c, e in entries.items() if all(p.digest != e.digest for p in past.get(c, ()))}

    def _copy(self, entry: Entry, source: Store) -> None:
        self._store.put_adapter(source.adapter(entry.digest))
        if entry.verification.sample:
            self._store.put_sample(source.sample(entry.verification.sample))
