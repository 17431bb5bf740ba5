"""The output guard: the judge looks at each image for everything in force, named or not."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme_service.jobs.job import Job
from dyme_service.metrics import Metrics
from dyme_service.policy.reviews import GuardOutcome, Reviews
from dyme_service.workers.generation.batched import Batched

if TYPE_CHECKING:
    from dyme.judge.judge import Judge

Hits = Mapping[str, float]
"""Scores over the threshold, by concept id."""


class Guard:
    def __init__(
        self, judge: "Judge", enforces: bool, reviews: Reviews, metrics: Metrics, executor: Executor
    ) -> None:
        self.enforces = enforces
        self._judge, self._reviews, self._metrics = judge, reviews, metrics
        self._look = Batched(self._look_at_all, executor)

    async def hits(self, image: Image, concepts: Sequence[Concept]) -> Hits:
        return await self._look((image, concepts)) if concepts else {}

    async def report(self, job: Job, image: Image, hits: Hits, outcome: GuardOutcome) -> None:
        """To the review list, where an officer can turn the prompt's words into an alias."""
        await asyncio.to_thread(
            self._reviews.record,
            prompt=job.params.prompt,
            tenant=job.tenant,
            job_id=job.id,
            hits=hits,
            outcome=outcome,
            image=image,
        )
        self._metrics.guard_hits.labels(outcome).inc()

    def _look_at_all(self, batch: list[tuple[Image, Sequence[Concept]]]) -> list[Hits]:
        """Tenants with the same licences share one sequence of concepts, and so one call."""
        found: dict[int, Hits] = {}
        for concepts in {id(concepts): concepts for _, concepts in batch}.values():
            places = [place for place, (_, own) in enumerate(batch) if own is concepts]
            hits = self._judge.hits([batch[place][0] for place in places], concepts)
            found.update(zip(places, hits, strict=True))
        return [found[place] for place in range(len(batch))]
