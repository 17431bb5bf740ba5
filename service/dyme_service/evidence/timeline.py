"""What became of a takedown notice's names over time, and of the requests for them."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, reduce
from typing import Literal, get_args

from dyme.concepts.concept import Concept
from dyme_adapters.release import Entry, Release
from dyme_service.evidence.covers import Cover, covers_of
from dyme_service.evidence.past import Gap, Past, in_force
from dyme_service.evidence.times import NEVER, Times
from dyme_service.policy.notices.notice import Notice
from dyme_service.policy.outcomes import Outcome, Source, read_counts
from dyme_service.releases.history import Publication, read_publications
from dyme_service.releases.status import ConceptStatus, ConceptStatuses

Settled = Literal["erased", "filtered", "refused", "erased or refused", "filtered or refused"]
PeriodState = Literal[Settled, "blocked", "checked"]


@dataclass(frozen=True)
class Period:
    """A time during which a name, or a whole notice, was in one state."""

    state: PeriodState
    start: datetime
    end: datetime | None
    """None while the period lasts."""


@dataclass(frozen=True)
class ConceptHistory:
    """A concept's status today, and what became of it under one notice."""

    status: ConceptStatus
    periods: list[Period]
    """When it was erased, filtered or refused. They may reach back through amended notices."""
    erased_at: datetime | None
    """The start of its unbroken erasure up to now or the notice's end, or else of its cover."""
    adapter: Entry | None
    """Its adapter today, or at the notice's end. None if the notice only ever had it refused."""
    publications: Sequence[Publication]


@dataclass(frozen=True)
class Timeline:
    """The history of one notice. All but `statuses` is read from what was recorded at the time."""

    notice: Notice
    statuses: ConceptStatuses
    covers: Mapping[str, Cover]
    release: Release
    """The adapters in force today or, for a notice that has ended, at its end."""
    publications: Mapping[str, Sequence[Publication]]
    counts: Mapping[Outcome, int]
    gaps: Sequence[Gap]
    checking: Times
    """The time in force for which the server drew nothing, and only checked."""

    @classmethod
    def read(cls, notice: Notice, statuses: ConceptStatuses, past: Past) -> "Timeline":
        release, covers = past.release_of(notice), covers_of(notice, past)
        spoken_of = reduce(operator.or_, {c.settled for c in covers.values()}, in_force(notice))
        return cls(
            notice,
            statuses,
            covers,
            release,
            read_publications(past.tx, release.fingerprint, notice.hierarchy),
            read_counts(past.tx, notice.id),
            past.gaps(spoken_of),
            past.checking & in_force(notice),
        )

    def of(self, concept: Concept) -> ConceptHistory:
        cover = self.covers[concept.id]
        run = cover.settled.ending(self.notice.ended_at)
        return ConceptHistory(
            self.statuses.of(concept),
            _periods(
                {"erased": cover.erased, "filtered": cover.filtered, "refused": cover.refused}
            ),
            next(iter((cover.erased & run or run).edges), None),
            self.release.entries.get(concept.id) if cover.erased or not cover.refused else None,
            self.publications.get(concept.id, ()),
        )

    @cached_property
    def concepts(self) -> tuple[ConceptHistory, ...]:
        """The history of each concept in the notice, parents before their children."""
        return tuple(map(self.of, self.notice.hierarchy.values()))

    @property
    def began(self) -> bool:
        """Whether the notice has ever been in force."""
        return bool(in_force(self.notice))

    @cached_property
    def periods(self) -> list[Period]:
        """The notice's time in force, without a gap. It is `blocked` while any of its names is."""
        settled, leaves = self._settled, self._leaves
        erased = _all(settled, (cover.erased for cover in leaves))
        filtered = _all(settled, (cover.filtered for cover in leaves))
        refused = _all(settled, (cover.refused for cover in leaves))
        mixed = settled - erased - filtered - refused
        return _periods(
            {
                "blocked": in_force(self.notice) - settled - self.checking,
                "checked": self.checking,
                "erased": erased,
                "filtered": filtered,
                "refused": refused,
                "erased or refused": mixed - self.filtering,
                "filtered or refused": mixed & self.filtering,
            }
        )

    @cached_property
    def filtering(self) -> Times:
        """The time for which any of the notice's names was only filtered."""
        return reduce(operator.or_, (cover.filtered for cover in self._leaves), NEVER)

    @property
    def speaks_of_adapters(self) -> bool:
        """False for a notice whose names were filtered, where the release has no adapter."""
        return bool(self.release.entries) or not self.filtering

    @property
    def first_settled(self) -> Period | None:
        """The first period in which none of the notice's names was blocked."""
        return next((period for period in self.periods if period.state in get_args(Settled)), None)

    @property
    def erased_at(self) -> datetime | None:
        """Since when no name has been blocked, up to now or the notice's end."""
        return next(iter(self._settled.ending(self.notice.ended_at).edges), None)

    def total(self, source: Source) -> int:
        """How many requests, or checks, named or showed the notice's concepts."""
        return sum(number for outcome, number in self.counts.items() if outcome.source == source)

    @cached_property
    def _leaves(self) -> set[Cover]:
        return {self.covers[leaf.id] for leaf in self.notice.hierarchy.leaves}

    @cached_property
    def _settled(self) -> Times:
        # An alias names the brand and series of its concept only to place it.
        covers = self._leaves if self.notice.kind == "alias" else set(self.covers.values())
        return _all(in_force(self.notice), (cover.settled for cover in covers))


def _all(first: Times, others: Iterable[Times]) -> Times:
    return reduce(operator.and_, others, first)


def _periods(states: Mapping[PeriodState, Times]) -> list[Period]:
    found = (Period(state, *interval) for state, times in states.items() for interval in times)
    return sorted(found, key=lambda period: period.start)
