"""The worker for inspections: it searches a picture or a stored prompt for listed concepts."""

import asyncio
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import structlog
from PIL.Image import Image

from dyme.detection.embedding import Embedding
from dyme.detection.results import Box, Hit
from dyme.pictures import PictureLimits, picture_size, read_picture
from dyme_service.db.database import now
from dyme_service.jobs.coverage import PolicyExtent, subset_of
from dyme_service.jobs.decoding import Decoder
from dyme_service.jobs.job import INSPECT, Findings, Inspection, InspectionJob
from dyme_service.jobs.preparation import Preparation
from dyme_service.jobs.problem import Unavailable
from dyme_service.jobs.registry import InspectorCapabilities
from dyme_service.policy.reviews.recording import FlaggedPicture
from dyme_service.policy.snapshot import Policy
from dyme_service.receipts.embeddings import embedding_of
from dyme_service.receipts.images import ImageStore
from dyme_service.workers.look import Look
from dyme_service.workers.worker import Worker

SLOTS = 8
"""The pictures that can go to the judge as one batch."""
ANY_SIZE = PictureLimits(sys.maxsize, sys.maxsize)
"""No limit on size: a stored picture was either drawn here, or has passed the API's limits."""
MAX_INSPECTED_PIXELS = 13_000_000
"""A larger picture is reduced first. Searching 50 megapixels whole took 2 GB."""
FAILED = "A worker failed to inspect the picture, and its log has the cause. Try again shortly."
UNDESCRIBED = (
    "A takedown has added descriptions, and the prompt cannot be compared with them while the "
    "embedder is absent. Try again shortly."
)
log = structlog.get_logger(__name__)


@dataclass
class InspectionWorker(Worker):
    """Shares a generating worker's judge, or runs with a judge and no diffusion model."""

    kind = INSPECT
    look: Look | None
    images: ImageStore
    decoder: Decoder
    preparation: Callable[[], Preparation]

    def report(self) -> InspectorCapabilities:
        able = InspectorCapabilities.of(self.look is not None, self.settings)
        encoder = self.look.detector.encoder.fingerprint if self.look else None
        return replace(able, encoder=encoder, preparation=self.preparation())

    async def run(self, job: InspectionJob) -> str:
        policy = await asyncio.to_thread(self.policies.current)
        try:
            if job.params.subject == "prompt":
                findings = await asyncio.to_thread(self._inspect_prompt, job.params, policy)
            else:
                findings = await self._inspect_picture(job.params, policy)
        except Unavailable:
            raise
        except Exception as error:
            log.exception("inspection failed")
            raise Unavailable(FAILED) from error
        await asyncio.to_thread(self._commit, job, findings)
        return "listed" if findings.hits or findings.unerased else "clear"

    def record(self, outcome: str, seconds: float) -> None:
        if outcome != "abandoned":
            answered = outcome in ("listed", "clear")
            self.metrics.inspections.labels(outcome if answered else "failed").inc()

    async def _inspect_picture(self, picture: Inspection, policy: Policy) -> Findings:
        assert self.look
        rate, flagged = picture.false_alarms or self.look.detector.false_alarms, None
        read, scale, size = await self._read(picture, self.look.detector.encoder.fingerprint)
        seen, regions, _ = await self.look(read, policy, picture.tenant, not picture.uploaded, rate)
        if picture.uploaded and seen.hits:
            kept = read if picture.review and isinstance(read, Image) else None
            flagged = await self.decoder.run(lambda: FlaggedPicture.of(regions, kept))
        return Findings(
            PolicyExtent.of(policy, picture.tenant),
            self.look.detector.name,
            {id: _enlarged(hit, scale, size) for id, hit in seen.hits.items()},
            near={id: _enlarged(miss, scale, size) for id, miss in seen.near.items()},
            unsought=seen.unsought,
            by_references=self.look.held_by_references(policy, picture.tenant),
            false_alarms=rate,
            flagged=flagged,
        )

    async def _read(
        self, picture: Inspection, encoder: str
    ) -> tuple[Image | Embedding, int, tuple[int, int]]:
        """A generated picture's kept embedding, or else the picture as `_reduced` gives it."""
        find = partial(embedding_of, self.queue.database, picture.key, encoder)
        if not picture.uploaded and (embedding := await asyncio.to_thread(find)):
            return embedding, 1, (sys.maxsize, sys.maxsize)
        file = await asyncio.to_thread(self.images.get, picture.key)
        size = await self.decoder.run(lambda: picture_size(file, "image", ANY_SIZE))
        async with self.decoder.reserved(size):
            return await self.decoder.run(lambda: _reduced(file))

    def _inspect_prompt(self, prompt: Inspection, policy: Policy) -> Findings:
        """Resolve a stored job's prompt again. With `--embedder none`, only names are matched."""
        job = self.queue.get(prompt.key, prompt.tenant)
        needed = subset_of(job.params, job.tenant, policy)
        if self.policies.embedder and not needed.complete:
            raise Unavailable(UNDESCRIBED)
        assert job.result
        unerased = job.result.coverage.unerased(needed)
        return Findings(PolicyExtent.of(policy, job.tenant), unerased=unerased)

    def _commit(self, job: InspectionJob, findings: Findings) -> None:
        with self.queue.database.write() as tx:
            self.queue.succeed(tx, job, findings, now(tx))


def _reduced(file: bytes) -> tuple[Image, int, tuple[int, int]]:
    """Decode a picture within MAX_INSPECTED_PIXELS, and give its reduction factor and full size."""
    image = read_picture(file, "image", ANY_SIZE)
    scale = math.ceil(math.sqrt(image.width * image.height / MAX_INSPECTED_PIXELS))
    return image.reduce(scale), scale, image.size


def _enlarged(hit: Hit, scale: int, size: tuple[int, int]) -> Hit:
    """Move a hit's box from a reduced picture to the full one."""
    edges = (min(scale * edge, limit) for edge, limit in zip(hit.box, size * 2, strict=True))
    return hit._replace(box=Box(*edges))
