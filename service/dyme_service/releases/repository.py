"""The rules for changing a model's release, the same for a server's database and a bare store."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.erasure.eligibility import eligibility, is_as_listed, name_key
from dyme_adapters.release import Entry, Release
from dyme_adapters.store import Store
from dyme_service.auth.actor import COMMAND_LINE, Actor
from dyme_service.errors import Conflict, Invalid, NotFound
from dyme_service.releases.history import Action
from dyme_service.releases.holds import ROLLBACK, Hold, Holds

Record = TypeVar("Record")
ROLLED_BACK = "Its adapter was rolled back. Nothing is trained for it until it is retried."


@dataclass(frozen=True)
class Swap:
    """The release to make current, with the holds to place and to lift as it happens."""

    release: Release
    place: list[Hold] = field(default_factory=list)
    lift: list[Hold] = field(default_factory=list)


Propose = Callable[[Release, Holds], Swap]


class ReleaseRepository(ABC, Generic[Record]):
    """Each model's current release and those before it. A subclass says only where they are."""

    store: Store

    @abstractmethod
    def releases(self) -> list[Release]:
        """The current release of each model, that of the served model first."""

    @abstractmethod
    def log(self, fingerprint: str) -> list[str]:
        """The ids of the releases that a model has had, oldest first."""

    @abstractmethod
    def load(self, release_id: str) -> Release:
        """The release that has this id in `log`."""

    @abstractmethod
    def before(self, release: Release) -> Release | None:
        """The last release with other adapters before this one was first made.

        Returning to a release does not make it again, so each rollback goes further back.
        """

    @abstractmethod
    def hierarchy(self) -> Hierarchy:
        """The concepts that adapters are wanted for, where they are known."""

    @abstractmethod
    def swap(self, fingerprint: str, propose: Propose, action: Action, by: Actor) -> Record | None:
        """Replace the current release by what `propose` makes of it. None if nothing changes."""

    def admit(
        self, fingerprint: str, entries: Mapping[str, Entry], by: Actor = COMMAND_LINE
    ) -> Record | None:
        """Merge adapters that someone has asked for by name, whatever came before."""
        return self.swap(fingerprint, lambda *now: admitting(entries, *now), "imported", by)

    def rollback(
        self, by: Actor, *, to: str | None = None, fingerprint: str | None = None
    ) -> Record:
        """Return to the release before, or to the one whose id starts with `to`."""
        if to is None:
            chosen = (r for r in self.releases() if r.fingerprint == fingerprint or not fingerprint)
            current = next(chosen, None)
            target = current and self.before(current)
        else:
            target = self.get(to)
        if target is None:
            raise Conflict("There is no earlier release for that model to roll back to.")
        record = self.swap(target.fingerprint, partial(_restoring, target), "rolled_back", by)
        if record is None:
            raise Conflict("That release is already in force.")
        return record

    def get(self, prefix: str) -> Release:
        """A release that is or was current, by its id or the start of it."""
        known = {id for r in self.releases() for id in self.log(r.fingerprint)}
        found = [id for id in known if prefix and id.startswith(prefix)]
        if not found:
            raise NotFound("No release has that id. The list of releases shows their ids.")
        if len(found) > 1:
            raise Invalid("release", "Several releases have an id that starts so. Give more of it.")
        return self.load(found[0])


def merit(entry: Entry, concept: Concept, composition: str) -> tuple[bool, ...]:
    """Rank a concept's adapters: nothing that arrives unasked replaces one that ranks higher.

    A failed attempt ranks as if it had passed, so that it is recorded where it mattered.
    """
    found = eligibility(entry, concept, composition)
    servable = found.servable or entry.verification.status == "failed"
    return found.status != "renamed", servable, *_quality(entry, concept)


def _quality(entry: Entry, concept: Concept) -> tuple[bool, bool]:
    return is_as_listed(entry, concept), entry.recipe != "instant"


def reusable(release: Release, listed: Hierarchy, held: Holds) -> dict[str, Entry]:
    """Find, for each concept that has no adapter, one that was made for its name under another id.

    An adapter acts on the tokens of a name, so a name that moves in the hierarchy stays erased.
    """
    wanting = [c for id, c in listed.items() if id not in release.entries and id not in held]
    names, made = {name_key(concept.name) for concept in wanting}, defaultdict(list)
    for id in sorted(id for id, e in release.entries.items() if name_key(e.name) in names):
        made[name_key(release.entries[id].name)].append(release.entries[id])
    return {
        c.id: max(entries, key=lambda e: (len(e.verification.compositions), *_quality(e, c)))
        for c in wanting
        if (entries := made.get(name_key(c.name)))
    }


def admitting(entries: Mapping[str, Entry], old: Release, held: Holds) -> Swap:
    """Merge adapters, and lift the holds on the concepts that gain one."""
    passed = [c for c, entry in entries.items() if entry.verification.status != "failed"]
    return Swap(old.merge(entries), lift=[h for c in passed for h in held.get(c, {}).values()])


def reopened(old: Release, failed: Collection[str], lost: Collection[str]) -> Release:
    """Forget the rejected attempts of the `failed` concepts, and the adapters of the `lost`."""
    entries = {c: entry for c, entry in old.entries.items() if c not in lost}
    rejected = {c: entry for c, entry in old.rejected.items() if c not in failed}
    return Release(old.fingerprint, entries, rejected)


def _restoring(target: Release, old: Release, held: Holds) -> Swap:
    """Return to `target`, and hold each concept whose adapter that undoes."""
    kept = {(concept, entry.digest) for concept, entry in target.entries.items()}
    undone = [(c, e.digest) for c, e in old.entries.items() if (c, e.digest) not in kept]
    earlier = [causes[ROLLBACK] for causes in held.values() if ROLLBACK in causes]
    restored = {h.concept: h for h in earlier if (h.concept, h.digest) in kept}
    placed = [Hold(c, ROLLBACK, ROLLED_BACK, d) for c, d in undone if c not in restored]
    return Swap(target, placed, list(restored.values()))


class Offers(ReleaseRepository[Release]):
    """The releases that `dyme train` and `dyme adapters` write to a store, for a server to adopt.

    With no database, nothing records who made a change, or stops retraining after a rollback.
    """

    def __init__(self, store: Store) -> None:
        self.store = store

    def releases(self) -> list[Release]:
        return self.store.offers()

    def log(self, fingerprint: str) -> list[str]:
        return self.store.offer_history(fingerprint)

    def load(self, release_id: str) -> Release:
        return self.store.release(release_id)

    def before(self, release: Release) -> Release | None:
        ids, earlier = self.log(release.fingerprint), release
        while release.entries and (position := ids.index(earlier.id)):
            if (earlier := self.load(ids[position - 1])).entries != release.entries:
                return earlier
        return None

    def hierarchy(self) -> Hierarchy:
        return Hierarchy()

    def swap(self, fingerprint: str, propose: Propose, action: Action, by: Actor) -> Release | None:
        old = self.store.offered(fingerprint)
        if (new := propose(old, {}).release) == old:
            return None
        self.store.offer(new)
        return new
