"""A worker's one way to look at a picture: one it drew, one it was sent, or one that was stored."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, NamedTuple

from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme.detection.embedding import Embedding
from dyme.detection.results import Box, Detection
from dyme_adapters.release import Release, fullest
from dyme_service.db.database import Database
from dyme_service.policy.holding import Holding
from dyme_service.policy.snapshot import Policy
from dyme_service.workers.batched import Batched
from dyme_service.workers.corrected import CorrectedPictures, Reviewed, regions_of

if TYPE_CHECKING:
    from dyme.detection.detector import Detector


class Seen(NamedTuple):
    detection: Detection
    flagged: Mapping[str, Embedding] = {}
    """By concept id, the regions in which each hit was seen. The hit's own region is first."""


class _Question(NamedTuple):
    image: Image
    drawn: bool
    concepts: Sequence[Concept]
    release: Release | None
    reviewed: Reviewed
    false_alarms: float | None


class Look:
    """Finds in a picture the concepts that a tenant may not draw. Calls are batched."""

    def __init__(
        self, detector: "Detector", fingerprint: str | None, executor: Executor, database: Database
    ) -> None:
        """With no model's `fingerprint`, the calibrations are those of the fullest release."""
        self.detector, self._fingerprint, self._executor = detector, fingerprint, executor
        self._corrected = CorrectedPictures(database, detector.encoder.fingerprint)
        self._batched = Batched(self._detected, executor)

    async def __call__(
        self,
        image: Image,
        policy: Policy,
        tenant: str,
        drawn: bool = True,
        false_alarms: float | None = None,
    ) -> Seen:
        """Every listed concept competes for the picture, and only then are licences applied."""
        listed, unlicensed = policy.hierarchy.guarded, policy.guarded(tenant)
        if not unlicensed:
            return Seen(Detection())
        release, reviewed = self._release(policy), await self._corrected.under(policy)
        seen = await self._batched(_Question(image, drawn, listed, release, reviewed, false_alarms))
        if len(unlicensed) < len(listed):
            return seen._replace(detection=policy.seen_by(tenant, seen.detection))
        return seen

    async def prepare(self, policy: Policy) -> None:
        """Embed the new captions and references, and load the corrections, ahead of any picture."""
        await self._corrected.under(policy)
        if listed := policy.hierarchy.guarded:
            prepared = self._executor.submit(self.detector.prepare, listed, self._release(policy))
            await asyncio.wrap_future(prepared)

    def has_new_background(self) -> bool:
        """Have the judge read its backgrounds again, and say whether the store's have changed."""
        before = self.detector.backgrounds
        self.detector.refresh()
        return self.detector.backgrounds is not before

    def held_by_references(self, policy: Policy, tenant: str) -> tuple[str, ...]:
        """The ids of the concepts that only reference pictures can find for a tenant."""
        encoders = [self.detector.encoder.fingerprint]
        holding = Holding(self._release(policy), policy.corrections, encoders)
        corrected = policy.corrections.by_concept
        pictured = (c for c in policy.guarded(tenant) if c.pictures or c.id in corrected)
        return tuple(concept.id for concept in pictured if holding.of(concept) == "references")

    def free_lifted(self, policy: Policy) -> None:
        """Free what the judge has worked out for concepts that are no longer listed."""
        self.detector.keep_only(policy.scope.upcoming.values())

    def _release(self, policy: Policy) -> Release | None:
        if self._fingerprint:
            return policy.releases.get(self._fingerprint)
        return fullest(policy.releases.values())

    def _detected(self, batch: list[_Question]) -> list[Seen]:
        """Embed the pictures of all the waiting requests together, whoever sent them."""
        embeddings = {
            drawn: iter(
                self.detector.embed([q.image for q in batch if q.drawn == drawn], drawn=drawn)
            )
            for drawn in (False, True)
        }
        return [self._answer(q, next(embeddings[q.drawn])) for q in batch]

    def _answer(self, question: _Question, embedding: Embedding) -> Seen:
        detection = self.detector.detect(
            embedding,
            question.concepts,
            question.release,
            false_alarms=question.false_alarms,
            not_this=question.reviewed.not_this,
            confirmed=question.reviewed.confirmed,
        )
        if not detection.hits:
            return Seen(detection)
        # At the worker's own rate, since at a check's it may be that every region is flagged.
        gallery = self.detector.prepare(question.concepts, question.release)
        scores = gallery.scores(embedding, self.detector.false_alarms, *question.reviewed)
        boxes, flagged = [Box(*box) for box in embedding.boxes.tolist()], {}
        for id, hit in detection.hits.items():
            over = (at for at, score in enumerate(scores[:, gallery.places[id]]) if score > 1)
            flagged[id] = regions_of(embedding, [*dict.fromkeys([boxes.index(hit.box), *over])])
        return Seen(detection, flagged)
