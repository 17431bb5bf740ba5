"""A worker's one way to look at a picture: one it drew, one it was sent, or one that was stored."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, NamedTuple

from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme.judge.hit import Hit, Origin
from dyme_adapters.release import Release, fullest
from dyme_service.policy.snapshot import Policy
from dyme_service.workers.batched import Batched

if TYPE_CHECKING:
    from dyme.judge.inspector import Inspector

Hits = dict[str, Hit]
"""What a picture shows, by concept id."""


class _Question(NamedTuple):
    image: Image
    concepts: Sequence[Concept]
    release: Release | None
    origin: Origin


class Look:
    """Finds in a picture the concepts that a tenant may not draw. Calls are batched."""

    def __init__(self, inspector: "Inspector", fingerprint: str | None, executor: Executor) -> None:
        """With no model's `fingerprint`, the calibrations are those of the fullest release."""
        self.inspector, self._fingerprint = inspector, fingerprint
        self.judge = inspector.judge.name if inspector.judge else None
        self.matcher = inspector.matcher.name if inspector.matcher else None
        self._batched = Batched(self._judged, executor)

    async def __call__(
        self, image: Image, policy: Policy, tenant: str, origin: Origin = "drawn"
    ) -> Hits:
        if not (concepts := policy.guarded(tenant)):
            return {}
        return await self._batched(_Question(image, concepts, self._release(policy), origin))

    def free_lifted(self, policy: Policy) -> None:
        """Free what the judge has worked out for concepts that are no longer listed."""
        if self.inspector.judge:
            self.inspector.judge.keep_only(policy.scope.upcoming.values())

    def _release(self, policy: Policy) -> Release | None:
        if self._fingerprint:
            return policy.releases.get(self._fingerprint)
        return fullest(policy.releases.values())

    def _judged(self, batch: list[_Question]) -> list[Hits]:
        """Judge a batch, in one call for all that have the same licences and release."""
        groups: dict[tuple[int, int, Origin], list[int]] = {}
        for place, question in enumerate(batch):
            groups.setdefault(
                (id(question.concepts), id(question.release), question.origin), []
            ).append(place)
        found: dict[int, Hits] = {}
        for places in groups.values():
            _, concepts, release, origin = batch[places[0]]
            hits = self.inspector.hits(
                [batch[place].image for place in places], concepts, release, origin
            )
            found.update(zip(places, hits, strict=True))
        return [found[place] for place in range(len(batch))]
