"""Gives the earlier pictures that show a notice's concepts, from the record of its search."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from dyme.concepts.concept import is_within
from dyme_service.db.schema import storable
from dyme_service.evidence.past import Past
from dyme_service.jobs.registry import WorkerRegistry
from dyme_service.policy.licences import Licences
from dyme_service.policy.notices.notice import Notice
from dyme_service.policy.notices.preview import Preview
from dyme_service.policy.policies import Policies
from dyme_service.receipts.searches import AGAIN, MAX_AHEAD, Match, Search, Searches, search_of

SearchState = Literal["finished", "searching", "no_judge", "too_long", "stopped"]
PREVIEW_SECONDS = 3
"""How long a preview waits for its search. It then gives what has been found so far."""


@dataclass(frozen=True)
class EarlierPictures:
    """What the judge found in the pictures made before a notice, less what licences allow."""

    state: SearchState
    search: Search
    matches: Sequence[Match] = ()
    """The clearest first."""
    licensed: int = 0
    """How many more pictures were flagged, only for concepts that their tenants have licensed."""

    def of_user(self, tenant: str | None, user: str | None) -> list[Match]:
        """The matches of one tenant, one user or both. With neither, all of them."""
        theirs = (match for match in self.matches if not tenant or match.tenant == tenant)
        return [match for match in theirs if not user or match.user == storable(user)]

    @property
    def users(self) -> list[tuple[tuple[str, str | None], int]]:
        """Each tenant and user with its number of matches, the highest first."""
        return Counter((match.tenant, match.user) for match in self.matches).most_common()


@dataclass(frozen=True)
class Matches:
    """Reads searches, which only a worker with a judge can carry out."""

    searches: Searches
    policies: Policies
    licences: Licences
    registry: WorkerRegistry

    def of(self, notice: Notice, wait_seconds: float = 0) -> EarlierPictures:
        """A notice's matches. An added alias lists no concept, and so has none."""
        id, until = search_of(notice)
        if notice.kind == "alias":
            return EarlierPictures("finished", Search(until, finished_at=until))
        if not self.searches.has_begun(id + AGAIN):
            return self._read(notice, id, until, notice.status != "in_force", wait_seconds)
        second = self._read(notice, id + AGAIN, until, False, wait_seconds)
        if second.state == "finished":
            return second
        first = self._read(notice, id, until, False, 0)
        return replace(first, state="searching") if second.state == "searching" else first

    def of_preview(self, preview: Preview) -> EarlierPictures:
        """An unconfirmed list's matches. Asking again gives those of a search that has gone on."""
        notice, id = preview.notice, ""
        if notice.repeated:
            return self.of(notice)
        if len(notice.hierarchy.leaves) <= MAX_AHEAD and self._has_judge():
            version = preview.effect.before.scope_version
            id = self.searches.preview(notice, preview.pictures, version)
        wait_seconds = PREVIEW_SECONDS if self.registry.live_inspectors() else 0
        return self._read(notice, id, notice.received_at, True, wait_seconds)

    def _read(
        self, notice: Notice, id: str, until: datetime, ahead: bool, wait_seconds: float
    ) -> EarlierPictures:
        deadline = time.monotonic() + wait_seconds
        while True:
            search = self.searches.find(id, until)
            state = self._state(notice, search, ahead)
            if state != "searching" or time.monotonic() >= deadline:
                break
            time.sleep(0.1)
        # A second search only adds to the first, whose embeddings may have expired since.
        ids = dict.fromkeys([id.removesuffix(AGAIN), id])
        flagged = [*{m.receipt_id: m for each in ids for m in self.searches.matches(each)}.values()]
        kept = self._unlicensed(notice, flagged)
        kept.sort(key=lambda match: (-match.shows[0].score, match.receipt_id))
        return EarlierPictures(state, search, kept, len(flagged) - len(kept))

    def _state(self, notice: Notice, search: Search, ahead: bool) -> SearchState:
        if search.finished_at or notice.ended_at:
            return "finished" if search.finished_at else "stopped"
        if ahead and len(notice.hierarchy.leaves) > MAX_AHEAD:
            return "too_long"
        return "searching" if self._has_judge() else "no_judge"

    def _has_judge(self) -> bool:
        return any(worker.sees for worker in self.registry.expected_inspectors())

    def _unlicensed(self, notice: Notice, flagged: Sequence[Match]) -> list[Match]:
        """A licence counts if it held when the picture was made, or today, or as a notice ended."""
        tenants, database = {match.tenant for match in flagged}, self.policies.database
        licences = [each for each in self.licences.all() if each.tenant in tenants]
        policy, held, kept = self.policies.current(), defaultdict(list), []
        last = notice.ended_at or database.clock()
        with database.read() as tx:
            for licence, ids in Past(tx, policy).last_freed(notice, licences).items():
                held[licence.tenant].append((licence, ids))
        for match in flagged:
            moments = match.created_at, last
            free = [ids for own, ids in held[match.tenant] if any(map(own.held_at, moments))]
            if shows := [s for s in match.shows if not any(is_within(s.id, ids) for ids in free)]:
                kept.append(replace(match, shows=shows))
        return kept
