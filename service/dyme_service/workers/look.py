"""A worker's one way to look at a picture: one it drew, one it was sent, or one that was stored."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, NamedTuple

from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme.detection.results import Detection
from dyme_adapters.release import Release, fullest
from dyme_service.policy.snapshot import Policy
from dyme_service.workers.batched import Batched

if TYPE_CHECKING:
    from dyme.detection.detector import Detector


class _Question(NamedTuple):
    image: Image
    drawn: bool
    concepts: Sequence[Concept]
    release: Release | None


class Look:
    """Finds in a picture the concepts that a tenant may not draw. Calls are batched."""

    def __init__(self, detector: "Detector", fingerprint: str | None, executor: Executor) -> None:
        """With no model's `fingerprint`, the calibrations are those of the fullest release."""
        self.detector, self._fingerprint = detector, fingerprint
        self._batched = Batched(self._detected, executor)

    async def __call__(
        self, image: Image, policy: Policy, tenant: str, drawn: bool = True
    ) -> Detection:
        """Every listed concept competes for the picture, and only then are licences applied."""
        listed, unlicensed = policy.hierarchy.guarded, policy.guarded(tenant)
        if not unlicensed:
            return Detection()
        seen = await self._batched(_Question(image, drawn, listed, self._release(policy)))
        return policy.seen_by(tenant, seen) if len(unlicensed) < len(listed) else seen

    def free_lifted(self, policy: Policy) -> None:
        """Free what the judge has worked out for concepts that are no longer listed."""
        self.detector.keep_only(policy.scope.upcoming.values())

    def _release(self, policy: Policy) -> Release | None:
        if self._fingerprint:
            return policy.releases.get(self._fingerprint)
        return fullest(policy.releases.values())

    def _detected(self, batch: list[_Question]) -> list[Detection]:
        """Embed the pictures of all the waiting requests together, whoever sent them."""
        embeddings = {
            drawn: iter(
                self.detector.embed([q.image for q in batch if q.drawn == drawn], drawn=drawn)
            )
            for drawn in (False, True)
        }
        return [
            self.detector.detect(next(embeddings[q.drawn]), q.concepts, q.release) for q in batch
        ]
