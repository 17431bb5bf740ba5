"""Where `dyme adapters` works: on a server's releases, or on the offers in a bare store."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.release import Entry, Release
from dyme_adapters.store import Store
from dyme_service.auth.actor import COMMAND_LINE
from dyme_service.errors import Conflict, NotFound
from dyme_service.policy.desk import Desk

HISTORY = 50


class ReleaseRepository(Protocol):
    @property
    def store(self) -> Store: ...

    def releases(self) -> list[Release]:
        """The current one of each model."""

    def history(self, fingerprint: str) -> list[str]:
        """The ids of a model's latest releases, newest first."""

    def hierarchy(self) -> Hierarchy: ...

    def admit(self, fingerprint: str, entries: Mapping[str, Entry]) -> None: ...

    def rollback(self, fingerprint: str, to: str | None) -> str:
        """Returns the id of the release that is then current."""


@dataclass(frozen=True)
class InForce:
    desk: Desk

    @property
    def store(self) -> Store:
        return self.desk.store

    def releases(self) -> list[Release]:
        policy = self.desk.policies.current()
        return [policy.release(model.fingerprint) for model in self.desk.releases.models()]

    def history(self, fingerprint: str) -> list[str]:
        records = self.desk.releases.history(HISTORY, fingerprint=fingerprint)
        return [record.release_id for record in records]

    def hierarchy(self) -> Hierarchy:
        return self.desk.policies.current().scope.upcoming

    def admit(self, fingerprint: str, entries: Mapping[str, Entry]) -> None:
        self.desk.releases.admit(fingerprint, entries, COMMAND_LINE)

    def rollback(self, fingerprint: str, to: str | None) -> str:
        return self.desk.releases.rollback(COMMAND_LINE, to=to, fingerprint=fingerprint).release_id


@dataclass(frozen=True)
class OnOffer:
    store: Store

    def releases(self) -> list[Release]:
        return self.store.offers()

    def history(self, fingerprint: str) -> list[str]:
        return self.store.offer_history(fingerprint)[::-1][:HISTORY]

    def hierarchy(self) -> Hierarchy:
        return Hierarchy()

    def admit(self, fingerprint: str, entries: Mapping[str, Entry]) -> None:
        self.store.offer(self.store.offered(fingerprint).merge(entries))

    def rollback(self, fingerprint: str, to: str | None) -> str:
        past = self.store.offer_history(fingerprint)
        if to is None:
            # From the current one's first time on offer, so that each rollback goes further back.
            earlier = past[: past.index(past[-1])] if past else []
            if not earlier:
                raise Conflict("There is no earlier release for that model to roll back to.")
            to = earlier[-1]
        found = {id for id in past if id.startswith(to)}
        if len(found) != 1:
            raise NotFound(
                f"{len(found)} releases have an id that starts with {to}. Give one's id."
            )
        self.store.offer(release := self.store.release(found.pop()))
        return release.id
