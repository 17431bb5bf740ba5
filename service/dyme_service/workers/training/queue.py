"""What to train next. It follows from SQL alone, so a restarted worker needs no memory."""

from collections.abc import Callable, Collection, Iterable, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.release import Release
from dyme_service.policy.snapshot import Policy, Scope
from dyme_service.releases.holds import ROLLBACK, Holds
from dyme_service.releases.incremental import IncrementalFilter, Select
from dyme_training.pending import pending, with_listed_stand_in
from dyme_training.settings import Recipe, TrainSettings

Owed = Callable[[Hierarchy, Release], Set[str]]
"""Gives the ids of the concepts that one stage of training has still to do."""


@dataclass(frozen=True)
class Assignment:
    """The concepts to train next, in order, and what they are trained against."""

    settings: TrainSettings
    hierarchy: Hierarchy
    release: Release
    concepts: tuple[Concept, ...]
    stage: int
    """The number of the queue's stage that owes these concepts. Stages may share a recipe."""

    @property
    def recipe(self) -> Recipe:
        return self.settings.recipe


class TrainingQueue:
    """Finds one model's most urgent work. It only remembers what it need not look at again."""

    def __init__(
        self,
        fingerprint: str,
        settings: TrainSettings,
        judged: bool,
        unmeasured: Select | None = None,
    ) -> None:
        """`unmeasured` picks the served concepts that the judge has yet to measure."""
        self._fingerprint = fingerprint
        instant = replace(settings, recipe="instant")  # It verifies an existing adapter again.
        self._stages: list[tuple[TrainSettings, Owed]] = [
            (stage, IncrementalFilter(partial(pending, settings=stage, judged=judged)))
            for stage in (instant, settings)
        ]
        if judged:  # Any new name can cover a stand-in, so this looks at every entry.
            self._stages.insert(
                1, (instant, lambda *now: {c.id for c in with_listed_stand_in(*now)})
            )
        if unmeasured:
            self._stages.append((instant, IncrementalFilter(unmeasured)))

    def next(self, policy: Policy, held: Holds, asked: Collection[str]) -> Assignment | None:
        """Give the first stage's work: missing adapters, listed stand-ins, recipe, calibration."""
        hierarchy, release = policy.scope.upcoming, policy.release(self._fingerprint)
        for number, (stage, owed) in enumerate(self._stages):
            stopped = {
                id for id, causes in held.items() if {ROLLBACK, stage.recipe} & causes.keys()
            }
            if waiting := owed(hierarchy, release) - stopped - hierarchy.refused:
                ids = sorted(_in_turn(waiting, policy.scope), key=lambda id: id not in asked)
                concepts = tuple(hierarchy[id] for id in ids)
                return Assignment(stage, hierarchy, release, concepts, number)
        return None


def _in_turn(waiting: Set[str], scope: Scope) -> Iterable[str]:
    """Order the ids: lists in force first, short before long, a brand before its members."""
    lists = (notice for notice in scope.notices if notice.kind == "list")
    in_turn = sorted(lists, key=lambda n: (n.status != "in_force", len(n.hierarchy)))
    ids = chain.from_iterable(chain(n.hierarchy.groups, n.hierarchy) for n in in_turn)
    return dict.fromkeys(filter(waiting.__contains__, ids))
