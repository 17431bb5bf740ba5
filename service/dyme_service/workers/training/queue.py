"""What to train next. It follows from SQL alone, so a restarted worker needs no memory."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme_adapters.release import Release
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.holds import ROLLBACK, Holds
from dyme_training.pending import pending
from dyme_training.settings import Recipe, TrainSettings


@dataclass(frozen=True)
class Assignment:
    """The concepts to train next, in order, and what they are trained against."""

    settings: TrainSettings
    hierarchy: Hierarchy
    release: Release
    concepts: tuple[Concept, ...]

    @property
    def recipe(self) -> Recipe:
        return self.settings.recipe


def next_assignment(
    policy: Policy,
    fingerprint: str,
    held: Holds,
    asked: Collection[str],
    settings: TrainSettings,
    judged: bool,
) -> Assignment | None:
    """The most urgent work: `instant` for whatever has no cover, then the configured recipe."""
    hierarchy, release = policy.scope.upcoming, policy.release(fingerprint)
    for stage in (replace(settings, recipe="instant"), settings):
        waiting = [
            concept
            for concept in pending(hierarchy, release, stage, judged=judged)
            if not held.get(concept.id, {}).keys() & {ROLLBACK, stage.recipe}
        ]
        if waiting:
            # Those being asked for; then those in force; a brand before its members.
            waiting.sort(key=lambda c: hierarchy.is_leaf(c.id))
            waiting.sort(key=lambda c: (c.id not in asked, c.id not in policy.hierarchy))
            return Assignment(stage, hierarchy, release, tuple(waiting))
    return None
