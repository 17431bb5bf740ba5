"""The releases that `dyme train` leaves in a store, for `dyme.Pipeline` or a server to take up."""

from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.release import Release
from dyme_adapters.store import Store
from dyme_service.auth.actor import Actor
from dyme_service.releases.history import Action
from dyme_service.releases.repository import LogLine, Propose, ReleaseRepository


class Offers(ReleaseRepository[Release]):
    """The releases of a store that no server uses. It keeps no holds, and records no actor."""

    starts_empty = False

    def __init__(self, store: Store) -> None:
        self.store = store

    def releases(self) -> list[Release]:
        return self.store.offers()

    def log(self, fingerprint: str) -> list[LogLine]:
        """The store keeps only ids, so one that comes again is taken for a rollback."""
        ids = self.store.offer_history(fingerprint)
        return [LogLine(id, id in ids[:number]) for number, id in enumerate(ids)]

    def hierarchy(self) -> Hierarchy:
        return Hierarchy()

    def swap(self, fingerprint: str, propose: Propose, action: Action, by: Actor) -> Release | None:
        old = self.store.offered(fingerprint)
        if (new := propose(old, {}).release) == old:
            return None
        self.store.offer(new)
        return new
