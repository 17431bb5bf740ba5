"""A worker's one way to look at a picture: one it drew, one it was sent, or one that was stored."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PIL.Image import Image

from dyme.blame import PhraseResponses
from dyme.concepts.hierarchy import Hierarchy
from dyme.detection.embedding import Embedding
from dyme.detection.results import Box, Detection
from dyme_adapters.release import Release, fullest
from dyme_service.db.database import Database
from dyme_service.policy.holding import Holding
from dyme_service.policy.snapshot import Policy
from dyme_service.threads import ReleasingExecutor
from dyme_service.workers.batched import Batched
from dyme_service.workers.corrected import CorrectedPictures, Reviewed, regions_of

if TYPE_CHECKING:
    from dyme.detection.detector import Detector


class Seen(NamedTuple):
    detection: Detection
    flagged: Mapping[str, Embedding] = {}
    """By concept id, the regions in which each hit was seen. The hit's own region is first."""
    embedding: Embedding | None = None
    """The picture's embedding. None if there was nothing to look for."""


class _Question(NamedTuple):
    picture: Image | Embedding
    drawn: bool
    answer: Callable[[Embedding], Seen]


class Look:
    """Finds in a picture the concepts that a tenant may not draw. Calls are batched."""

    def __init__(self, detector: "Detector", fingerprint: str | None, database: Database) -> None:
        """With no model's `fingerprint`, the calibrations are those of the fullest release."""
        self.detector, self._fingerprint = detector, fingerprint
        self.responses = PhraseResponses(detector)
        self._corrected = CorrectedPictures(database, detector.encoder.fingerprint)
        # Two threads, so that a picture with nothing to look for waits for no other's look.
        self._judging, self._embedding = (ReleasingExecutor(1, name) for name in ("judge", "embed"))
        self._batched = Batched(self._detected, self._judging)
        self.to_keep = Batched(self._summarised, self._embedding)
        """Gives a drawn picture's embedding, in the form that is quickest to search."""

    def close(self) -> None:
        self._judging.shutdown()
        self._embedding.shutdown()

    async def __call__(
        self,
        picture: Image | Embedding,
        policy: Policy,
        tenant: str,
        drawn: bool = True,
        false_alarms: float | None = None,
        prompt: str = "",
    ) -> Seen:
        """Every listed concept competes for the picture, and only then are licences applied.

        A near miss is a hit if `prompt`, which an upstream drew the picture from, asks for it.
        """
        listed, unlicensed = policy.hierarchy.guarded, policy.guarded(tenant)
        if not unlicensed:
            return Seen(Detection())
        release, reviewed = await self.knowledge(policy)
        answer = partial(self._answer, policy.hierarchy, release, reviewed, false_alarms, prompt)
        seen = await self._batched(_Question(picture, drawn, answer))
        if len(unlicensed) < len(listed):
            return seen._replace(detection=policy.seen_by(tenant, seen.detection))
        return seen

    async def knowledge(self, policy: Policy) -> tuple[Release | None, Reviewed]:
        """What verification and corrections have taught the judge."""
        return self.release(policy), await self._corrected.under(policy)

    async def prepare(self, policy: Policy) -> None:
        """Embed the new captions and references, and load the corrections, ahead of any picture."""
        await self._corrected.under(policy)
        if listed := policy.hierarchy.guarded:
            prepared = self._judging.submit(self.detector.prepare, listed, self.release(policy))
            await asyncio.wrap_future(prepared)

    def held_by_references(self, policy: Policy, tenant: str) -> tuple[str, ...]:
        """The ids of the concepts that only reference pictures can find for a tenant."""
        encoders = [self.detector.encoder.fingerprint]
        holding = Holding(self.release(policy), policy.corrections, encoders)
        corrected = policy.corrections.by_concept
        pictured = (c for c in policy.guarded(tenant) if c.pictures or c.id in corrected)
        return tuple(concept.id for concept in pictured if holding.of(concept) == "references")

    def free_lifted(self, policy: Policy) -> None:
        """Free what the judge has worked out for concepts that are no longer listed."""
        self.detector.keep_only(policy.scope.upcoming.values())

    def release(self, policy: Policy) -> Release | None:
        """The release whose calibrations and examples the judge uses."""
        if self._fingerprint:
            return policy.releases.get(self._fingerprint)
        return fullest(policy.releases.values())

    def _detected(self, batch: list[_Question]) -> list[Seen]:
        """Embed the pictures of all the waiting requests together, whoever sent them."""
        embeddings = {
            drawn: iter(self._embedded([q.picture for q in batch if q.drawn == drawn], drawn))
            for drawn in (False, True)
        }
        return [q.answer(next(embeddings[q.drawn])) for q in batch]

    def _summarised(self, drawn: list[Image | Embedding]) -> list[Embedding]:
        embeddings = self._embedded(drawn, drawn=True)
        return self.detector.summarised(embeddings) if self.detector.backgrounds else embeddings

    def _embedded(self, pictures: Sequence[Image | Embedding], drawn: bool) -> list[Embedding]:
        """Run the encoder on those of the pictures that are not embeddings already."""
        new = iter(self.detector.embed([p for p in pictures if isinstance(p, Image)], drawn=drawn))
        return [next(new) if isinstance(each, Image) else each for each in pictures]

    def _answer(
        self,
        listed: Hierarchy,
        release: Release | None,
        reviewed: Reviewed,
        false_alarms: float | None,
        prompt: str,
        embedding: Embedding,
    ) -> Seen:
        terms = {"release": release, "false_alarms": false_alarms, **reviewed._asdict()}
        detect = partial(self.detector.detect, concepts=listed.guarded, **terms)
        detection = self.responses.detected(detect, embedding, prompt, listed)
        if not detection.hits:
            return Seen(detection, embedding=embedding)
        # At the worker's own rate, since at a check's it may be that every region is flagged.
        gallery = self.detector.prepare(listed.guarded, release)
        scores = gallery.scores(embedding, self.detector.false_alarms, *reviewed)
        boxes, flagged = [Box(*box) for box in embedding.boxes.tolist()], {}
        for id, hit in detection.hits.items():
            over = (at for at, score in enumerate(scores[:, gallery.places[id]]) if score > 1)
            flagged[id] = regions_of(embedding, [*dict.fromkeys([boxes.index(hit.box), *over])])
        return Seen(detection, flagged, embedding)
