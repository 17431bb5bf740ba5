"""Searches the kept embeddings for each new notice's concepts, and for those of previews."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Row

from dyme.concepts.concept import Concept
from dyme.detection.embedding import layout_of
from dyme_adapters.errors import StoreError
from dyme_adapters.release import Release
from dyme_service.policy.holding import Holding
from dyme_service.policy.notices.notice import Notice
from dyme_service.policy.notices.transitions import as_if_in_force
from dyme_service.policy.outcomes import lists_any
from dyme_service.policy.policies import Policies
from dyme_service.policy.snapshot import Policy, Scope
from dyme_service.receipts.embeddings import pictures_made
from dyme_service.receipts.searches import (
    AGAIN,
    MAX_AHEAD,
    Lease,
    Match,
    Searches,
    Shown,
    search_of,
)
from dyme_service.workers.corrected import Reviewed
from dyme_service.workers.look import Look
from dyme_training.batching import batches

STEP_SECONDS = 1.0
"""How long one search runs before it commits, and another has its turn."""
PREPARED_AT_ONCE = 16
"""The names of a list not yet in force that are embedded together, with the judge locked."""


@dataclass
class Searcher:
    """Takes every unfinished search a step at a time, on a thread that no request waits for."""

    policies: Policies
    searches: Searches
    look: Look
    _started: set[str] = field(default_factory=set)
    _examined: int | None = None
    """The policy version under which no second search was due. A step may make one due."""

    async def search_earlier_pictures(self) -> None:
        while True:
            policy = await asyncio.to_thread(self.policies.current)
            live = await asyncio.to_thread(self._live, policy)
            if policy.version != self._examined:
                await asyncio.to_thread(self._start_again, policy)
            if not (lease := await asyncio.to_thread(self.searches.lease, live)):
                return
            release, reviewed = await self.look.knowledge(policy)
            await asyncio.to_thread(self._step, lease, live, policy, release, reviewed)
            self._examined = None

    def _live(self, policy: Policy) -> dict[str, Notice]:
        """The live lists by the ids of their searches, which are started if they are new."""
        live = {}
        for notice in (each for each in policy.scope.notices if each.kind == "list"):
            id, until = search_of(notice)
            live[id] = live[id + AGAIN] = notice
            if id not in self._started:
                if notice.status == "in_force" or len(notice.hierarchy.leaves) <= MAX_AHEAD:
                    self.searches.start(id, until)
                self._started.add(id)
        return live

    def _start_again(self, policy: Policy) -> None:
        """Repeat each search that was made by names alone, once the judge has their examples."""
        for notice in (each for each in policy.scope.in_force if each.kind == "list"):
            id, until = search_of(notice)
            if id + AGAIN in self._started or self._awaits_verification(notice, policy):
                continue
            search = self.searches.find(id, until)
            if search.unverified:
                self.searches.start(id + AGAIN, until)
            if search.unverified or search.finished_at:
                self._started.add(id + AGAIN)
        self._examined = policy.version

    def _awaits_verification(self, notice: Notice, policy: Policy) -> bool:
        """Whether a notice in force has a concept to be erased that the judge was not tried on."""
        listed, release = policy.hierarchy, self.look.release(policy)
        ids = (concept.id for concept in notice.hierarchy.guarded)
        erased = (listed[id] for id in ids if id not in listed.refused)
        return not all(self.look.detector.calibration(concept, release) for concept in erased)

    def _step(
        self,
        lease: Lease,
        live: Mapping[str, Notice],
        policy: Policy,
        release: Release | None,
        reviewed: Reviewed,
    ) -> None:
        """Every listed concept competes for a picture, and only the notice's own are recorded."""
        notice = live.get(lease.id) or self.searches.previewed(lease.id)
        judge, search, own = self.look.detector, lease.search, notice.hierarchy
        listed = policy.hierarchy.guarded
        if notice.id in {each.id for each in policy.scope.in_force}:
            unverified = search.unverified or self._awaits_verification(notice, policy)
            search = replace(search, unverified=unverified)
        else:
            listed = _listed_with(notice, policy)
            for new in batches(() if search.after else own.guarded, PREPARED_AT_ONCE):
                judge.gallery(new, release)
        encoder = judge.encoder.fingerprint
        wanted = {concept.id: concept for concept in listed if lists_any(own, [concept.id])}
        counts, after, done = Counter[str](), search.after, False

        def readable() -> Iterator[tuple[Row[Any], bytes]]:
            nonlocal after, done
            deadline = time.monotonic() + STEP_SECONDS
            while rows := pictures_made(self.searches.database, after, search.until):
                after = rows[-1].created_at, rows[-1].id
                for row in rows:
                    count = _counted_as(row[-2], data := row[-1], encoder)
                    counts[count] += 1
                    if count == "searched":
                        yield row, data
                if time.monotonic() > deadline:
                    return
            done = True

        found = []
        hits = judge.search(readable(), listed, release, wanted=wanted, **reviewed._asdict())
        for row, seen in hits:
            shows = [Shown(id, wanted[id].name, round(h.score, 3)) for id, h in seen.hits.items()]
            found.append(Match(row.id, row.created_at, row.tenant, row.user, shows))
        holding = Holding(release, policy.corrections, [encoder])
        unsought = (concept.name for concept in wanted.values() if holding.of(concept) == "words")
        totals: dict[str, Any] = {name: getattr(search, name) + n for name, n in counts.items()}
        search = replace(
            search,
            after=after,
            judges=tuple(dict.fromkeys([*search.judges, judge.name])),
            false_alarms=max(search.false_alarms, judge.false_alarms),
            unsought=tuple(dict.fromkeys([*search.unsought, *unsought])),
            **totals,
        )
        self.searches.advance(lease, search, found, done)


def _listed_with(notice: Notice, policy: Policy) -> tuple[Concept, ...]:
    """The concepts that the guard would look for, were the notice in force."""
    notices = as_if_in_force(policy.scope.notices, notice)
    return Scope(0, notices, None, policy.scope, policy.lineage).hierarchy.guarded


def _counted_as(made_by: str | None, data: bytes | None, encoder: str) -> str:
    """The name of the count in `Search` that a picture belongs to."""
    if made_by is None:
        return "never_kept"
    if data is None:
        return "expired"
    if made_by != encoder:
        return "other_judge"
    try:
        return "searched" if layout_of(data).encoder == encoder else "damaged"
    except StoreError:
        return "damaged"
