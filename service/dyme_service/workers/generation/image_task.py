"""Runs the generator for one image of a job, under a policy."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import structlog
from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme.concepts.resolution import Resolution
from dyme.detection.embedding import Embedding
from dyme.erasure.guard import HitOutcome
from dyme.errors import ConceptBlocked, OutputBlocked
from dyme.generator import Backend, Generated, Generation, Hits, ReadyPlan, Rules
from dyme.marking.marker import Marker
from dyme.marking.stamp import Stamp
from dyme.models.decoder import Picture
from dyme_adapters.canonical import digest_of
from dyme_service.jobs.coverage import Coverage, subset_of
from dyme_service.jobs.inputs import InputStore
from dyme_service.jobs.job import Job
from dyme_service.metrics import Metrics
from dyme_service.policy.reviews.service import Reviews
from dyme_service.policy.snapshot import Policy
from dyme_service.receipts.images import ImageStore
from dyme_service.releases.capabilities import WorkerCapabilities
from dyme_service.releases.demand import Demand
from dyme_service.settings import Settings
from dyme_service.workers.generation.drawer import Drawer
from dyme_service.workers.look import Look

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class RenderedImage:
    """A stored image, and the policy that it was drawn and looked at under."""

    generated: Generated
    coverage: Coverage
    release: str
    """The id of the release that its adapters came from."""
    key: str
    """The file's key in the image store."""
    sha256: str
    looked_for: Sequence[Concept] = ()
    """The concepts that the guard has already looked for in the image."""
    corrections_version: int = 0
    """The version of the corrections with which it looked."""
    embedding: Embedding | None = None
    """The embedding that is kept with its receipt."""


@dataclass
class ImageTask:
    """Generates and stores one image, and does so again if a new policy requires it."""

    job: Job
    index: int
    worker: WorkerCapabilities
    drawer: Drawer
    look: Look | None
    settings: Settings
    demand: Demand
    reviews: Reviews
    images: ImageStore
    inputs: InputStore
    marker: Marker
    metrics: Metrics

    def __post_init__(self) -> None:
        self.drawing = self.drawer.begin(self.job.params, self.index)
        self._generation: Generation | None = None
        self._rendered: RenderedImage | None = None
        self._subset_size, self._redrawn = 0, False
        self._flagged: dict[int, Mapping[str, Embedding]] = {}
        """The flagged regions of each picture that was looked at, by the picture's `id()`."""
        self._embedded: tuple[Image, Embedding] | None = None
        """The last picture that the guard embedded, with its embedding."""
        self.shown: set[str] = set()
        """The ids of the listed concepts that the input picture or any drawing has shown."""

    async def settle(self, policy: Policy) -> RenderedImage:
        """Give a stored image that may leave under `policy`. One that still counts is kept."""
        kept, in_force = self._rendered, policy.guarded(self.job.tenant)
        if kept and not await asyncio.to_thread(self._still_counts, kept, policy):
            self.metrics.redraws.inc()
            kept = self._rendered = None
        corrected = policy.corrections.version
        if kept and kept.looked_for is in_force and kept.corrections_version == corrected:
            return kept
        self._generation = self._generation or await self._begin()
        rules, drawn = self._rules(policy), kept.generated if kept else None
        try:
            generated = await self._generation.run(rules, self._backend(policy, rules), drawn)
        except (ConceptBlocked, OutputBlocked) as refusal:
            await asyncio.to_thread(self.demand.note, refusal.untrained)
            raise
        if not kept or kept.generated.image is not generated.image:
            kept = await asyncio.to_thread(self._stored, generated, policy)
            kept = replace(kept, embedding=await self._embedding(generated.image))
        self._rendered = replace(
            kept, generated=generated, looked_for=in_force, corrections_version=corrected
        )
        return self._rendered

    async def _begin(self) -> Generation:
        job, facts = self.job, self.worker.facts
        job.params.check_fit(facts, self.settings)
        picture = await self.inputs.picture(job, facts) if job.params.edit else None
        request = job.params.request(self.index)
        if request.loras:
            request = replace(request, lora_tenant=job.tenant)
        return Generation(request, picture)

    def _rules(self, policy: Policy) -> Rules:
        job = self.job

        def resolve(prompt: str, flagged: Sequence[str]) -> Resolution:
            subset = subset_of(replace(job.params, prompt=prompt), job.tenant, policy, flagged)
            self._subset_size = len(subset.concepts)
            return subset

        return self.worker.rules(policy, resolve, job.params.composition)

    def _backend(self, policy: Policy, rules: Rules) -> Backend:
        async def hits(image: Image, prompt: str) -> Hits:
            assert self.look
            # With adapters, the picture alone decides.
            read = prompt if rules.release is None else ""
            seen, flagged, embedding = await self.look(
                self._embedded_or(image), policy, self.job.tenant, prompt=read
            )
            self._flagged[id(image)] = flagged
            self._embedded = (image, embedding) if embedding else self._embedded
            self.shown.update(seen.hits)
            return seen.hits

        return Backend(
            self.drawing.plan,
            self._draw,
            hits if self.look and self.settings.guard != "off" else None,
            asyncio.to_thread,
            partial(self._report, policy),
            enforces=self.settings.guard == "enforce",
        )

    def _embedded_or(self, image: Image) -> Image | Embedding:
        """The picture's embedding if the guard has made it, so that none is embedded twice."""
        return self._embedded[1] if self._embedded and self._embedded[0] is image else image

    async def _embedding(self, image: Image) -> Embedding | None:
        """The embedding to keep. An image that may leave is not held back for the lack of one."""
        if not self.look or self.settings.keep_embedding_seconds == 0:
            return None
        try:
            return await self.look.to_keep(self._embedded_or(image))
        except Exception:
            log.exception("embedding not kept")
            return None

    async def _draw(self, ready: ReadyPlan) -> Picture:
        self.metrics.subset_size.observe(self._subset_size)
        self._rendered = None  # If this is a redrawing, the image before it had a hit.
        return await self.drawing.draw(ready)

    def _report(self, policy: Policy, image: Image, hits: Hits, outcome: HitOutcome) -> None:
        """Put a hit on the review list, with the prompt's words that may be an alias."""
        job, drawer, listed = self.job, self.drawer, policy.hierarchy
        release = policy.release(drawer.facts.fingerprint)
        words = {id: drawer.blamed_words(job.params.prompt, listed[id], release) for id in hits}
        self.reviews.record(
            prompt=job.params.prompt,
            tenant=job.tenant,
            job_id=job.id,
            hits={concept: hit.score for concept, hit in hits.items()},
            outcome=outcome,
            image=image,
            flagged=self._flagged[id(image)],
            words=words,
            redrawn=self._redrawn,
        )
        self._redrawn |= outcome == "retried"
        self.metrics.guard_hits.labels(outcome).inc()

    def _still_counts(self, rendered: RenderedImage, policy: Policy) -> bool:
        release = policy.release(self.worker.facts.fingerprint)
        covered = rendered.coverage.holds(self.job.params, self.job.tenant, policy)
        return covered and rendered.generated.plan.in_force(release)

    def _stored(self, generated: Generated, policy: Policy) -> RenderedImage:
        job, facts = self.job, self.worker.facts
        image, size = generated.image, job.params.reduced_to
        stamp = Stamp.now(facts.name, bool(job.params.edit), job.receipt_id(self.index))
        file = self.marker.encode(image.resize(size) if size else image, job.params.format, stamp)
        return RenderedImage(
            generated,
            Coverage.of(generated.subset, policy, [generated.plan]),
            policy.release(facts.fingerprint).id,
            self.images.put(job, file),
            digest_of(file),
        )
