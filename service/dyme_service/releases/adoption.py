"""Put in force the adapters that `dyme train` left in the store, or that ship with dyme."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import structlog

from dyme import demo
from dyme.concepts.concept import Concept
from dyme.erasure.composition import Composition
from dyme.erasure.eligibility import is_for_name
from dyme_adapters.errors import DymeError
from dyme_adapters.release import Entry, Release
from dyme_adapters.store import Store
from dyme_service.auth.actor import SYSTEM
from dyme_service.policy.policies import Policies
from dyme_service.releases.holds import ROLLBACK, Holds
from dyme_service.releases.in_force import Releases
from dyme_service.releases.incremental import IncrementalFilter
from dyme_service.releases.repository import Swap, admitting, merit
from dyme_training.pending import listed_words

IsListed = Callable[[str], bool]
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
        self._unannounced, self._judged = False, True
        self._trouble = ""
        self._copied: tuple[int, str] | None = None
        """The policy version and the offer under which the store's copy was last checked."""

    def start(self, judged: bool = True) -> None:
        """Adopt, and record that a worker is about to generate with this model."""
        self._unannounced, self._judged = True, judged
        self.run()

    def run(self) -> None:
        trouble = ""
        for source in self._sources:
            try:
                if self._unannounced:
                    self._releases.serve(self._fingerprint, self._composition, self._judged)
                    self._unannounced = False
                self._adopt(source)
                if source.own:
                    self._keep_store_current(source.offer_id)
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

        is_listed = listed_words(listed)

        def propose(old: Release, held: Holds) -> Swap:
            offers = {c: source.offer.entries[c] for c in useful(listed, old)}
            # An offer does not know that its adapter has since failed verification here.
            failed = self._releases.failures(self._fingerprint) if offers else set()
            offers = {c: entry for c, entry in offers.items() if entry.digest not in failed}
            wanted = {
                c
                for c, entry in offers.items()
                if ROLLBACK not in held.get(c, ())
                and self._is_better(entry, old.entries.get(c), listed[c], is_listed)
            }
            if source.own:
                unseen = self._unseen(offers)
                whole = self._store.has_adapter
                wanted = unseen | {c for c in wanted - unseen if whole(offers[c].digest)}
            else:
                for concept in wanted:
                    self._store.copy_entry(offers[concept], source.store)
            return admitting({concept: offers[concept] for concept in wanted}, old, held)

        self._releases.swap(self._fingerprint, propose, "adopted", SYSTEM)
        source.settled = policy.version

    def _keep_store_current(self, offer_id: str) -> None:
        """Write the store's copy of the release, in case its publisher stopped before it could."""
        state = self._policies.current().version, offer_id
        if state != self._copied and self._releases.copy_to_store(self._fingerprint):
            self._copied = state

    def _useful(
        self, offer: Release, listed: Mapping[str, Concept], release: Release
    ) -> Iterator[Concept]:
        """Give the concepts whose offered entry is not the published one, and may be no worse."""
        for id in offer.entries.keys() & listed.keys():
            offered, published, concept = offer.entries[id], release.entries.get(id), listed[id]
            if offered == published or not is_for_name(offered, concept):
                continue
            if (
                published is None
                or published.digest == offered.digest
                or self._merit(offered, concept) >= self._merit(published, concept)
            ):
                yield concept

    def _is_better(
        self, offered: Entry, published: Entry | None, concept: Concept, is_listed: IsListed
    ) -> bool:
        """Whether an offer is a better adapter, or says what is missing about the same one."""
        if published is None:
            return True
        if offered.digest != published.digest:
            return self._merit(offered, concept) > self._merit(published, concept)
        if self._composition not in offered.verification.tried:
            return False
        old, new = (e.stand_in and is_listed(e.stand_in.words) for e in (published, offered))
        return self._composition not in published.verification.tried or bool(old and not new)

    def _merit(self, entry: Entry, concept: Concept) -> tuple[bool, ...]:
        return merit(entry, concept, self._composition)

    def _unseen(self, entries: dict[str, Entry]) -> set[str]:
        """Give the concepts whose offered adapter this server has never published."""
        if not entries:
            return set()
        past = self._releases.publications(self._fingerprint, entries)
        return {c for c, e in entries.items() if all(p.digest != e.digest for p in past.get(c, ()))}
