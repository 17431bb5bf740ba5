"""One image of a job, drawn and redrawn until the policy and the guard both let it go."""

import asyncio
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme.concepts.resolution import Resolution
from dyme.erasure.selection import Erasure
from dyme.errors import ConceptBlocked
from dyme.request import Request
from dyme_adapters.canonical import digest_of
from dyme_service.jobs.coverage import Coverage, subset_of
from dyme_service.jobs.images import ImageStore
from dyme_service.jobs.job import Job
from dyme_service.jobs.params import ImageFormat
from dyme_service.jobs.problem import BrokenOutput, OutputBlocked, UnsafeOutput
from dyme_service.jobs.receipt import GuardVerdict
from dyme_service.metrics import Metrics
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.demand import Demand
from dyme_service.settings import Settings
from dyme_service.workers.generation.context import InferenceContext
from dyme_service.workers.generation.guard import Guard, Hits
from dyme_service.workers.generation.step_loop import Denoising

ENCODING: dict[ImageFormat, dict[str, int]] = {
    "png": {"compress_level": 3},
    "jpeg": {"quality": 95, "subsampling": 0},
    "webp": {"quality": 95},
}


@dataclass(frozen=True)
class RenderedImage:
    request: Request
    subset: Resolution
    coverage: Coverage
    erasure: Erasure
    release: str
    applied: tuple[str, ...]
    warnings: tuple[str, ...]
    image: Image
    looked_for: Sequence[Concept] = ()
    """What the guard has already looked for in this image."""
    key: str = ""
    """Where its file is, once it is stored."""
    sha256: str = ""
    verdict: GuardVerdict = "off"


class ImageTask:
    def __init__(
        self,
        job: Job,
        index: int,
        *,
        inference: InferenceContext,
        limits: Settings,
        demand: Demand,
        images: ImageStore,
        metrics: Metrics,
    ) -> None:
        self._job, self._index, self._inference, self._limits = job, index, inference, limits
        self._demand, self._images, self._metrics = demand, images, metrics
        self._rendered: RenderedImage | None = None
        self._denoising: Denoising | None = None
        self._flagged: tuple[str, ...] = ()
        self._verdict: GuardVerdict = "passed" if inference.guard else "off"

    @property
    def step(self) -> int:
        return self._denoising.run.step if self._denoising and self._denoising.run else 0

    async def settle(self, policy: Policy) -> RenderedImage:
        """A stored image that may leave under `policy`. Work that still counts is not redone."""
        job = self._job
        if (rendered := self._rendered) is None:
            rendered = await self._draw(policy)
        elif not await asyncio.to_thread(rendered.coverage.holds, job.params, job.tenant, policy):
            self._metrics.redraws.inc()
            rendered = await self._draw(policy)
        if guard := self._inference.guard:
            rendered = await self._guarded(rendered, guard, policy)
        self._rendered = rendered
        if not rendered.key:
            self._rendered = await asyncio.to_thread(self._stored, rendered)
        return replace(self._rendered, verdict=self._verdict)

    async def _guarded(
        self, rendered: RenderedImage, guard: Guard, policy: Policy
    ) -> RenderedImage:
        in_force = policy.guarded(self._job.tenant)
        if rendered.looked_for is in_force:
            return rendered
        while hits := await guard.hits(rendered.image, in_force):
            if not guard.enforces:
                await guard.report(self._job, rendered.image, hits, "observed")
                self._verdict = "observed"
                break
            if self._flagged:
                await guard.report(self._job, rendered.image, hits, "refused")
                raise _blocked(hits, policy, "even after it was drawn again. Reword the prompt.")
            try:
                plan = await asyncio.to_thread(self._plan, policy, tuple(hits))
            except ConceptBlocked as error:
                await guard.report(self._job, rendered.image, hits, "refused")
                raise _blocked(hits, policy, "which cannot be erased yet. Try later.") from error
            await guard.report(self._job, rendered.image, hits, "retried")
            self._flagged, self._rendered, self._verdict = tuple(hits), None, "retried"
            rendered = await self._render(*plan, policy)
        return replace(rendered, looked_for=in_force)

    async def _draw(self, policy: Policy) -> RenderedImage:
        subset, erasure = await asyncio.to_thread(self._plan, policy, self._flagged)
        return await self._render(subset, erasure, policy)

    def _plan(self, policy: Policy, flagged: Sequence[str]) -> tuple[Resolution, Erasure]:
        params, capabilities = self._job.params, self._inference.capabilities
        params.check_fit(capabilities.facts, self._limits)
        subset = subset_of(params, self._job.tenant, policy, flagged)
        with self._demand.noting_refusal(subset):
            erasure = capabilities.erasure(subset, policy, params.composition)
        # What the guard saw may be a member already, and idle or missing from the negative prompt.
        seen = [
            replace(t, direct=True, negated=True) for t in erasure.targets if t.concept in flagged
        ]
        others = [target for target in erasure.targets if target.concept not in flagged]
        self._inference.steps.engine.fetch(erasure)  # Here, so that a slow store stalls no batch.
        return subset, replace(erasure, targets=(*seen, *others))

    async def _render(self, subset: Resolution, erasure: Erasure, policy: Policy) -> RenderedImage:
        facts = self._inference.capabilities.facts
        request = self._job.params.request(self._index, subset.prompt, facts)
        self._metrics.subset_size.observe(len(subset.concepts))
        self._denoising = self._inference.steps.submit(request, erasure, self._index)
        run = await self._denoising.finished()
        picture = await self._inference.decode(run.latents)
        if picture.fault == "unsafe":
            raise UnsafeOutput("The model's safety checker refused the image. Reword the prompt.")
        if picture.image is None:
            raise BrokenOutput("The model's output was NaN. Try another seed, or a wider --dtype.")
        return RenderedImage(
            request=request,
            subset=subset,
            coverage=Coverage.of(subset, policy),
            erasure=erasure,
            release=policy.release(facts.fingerprint).id,
            applied=run.applied,
            warnings=run.warnings,
            image=picture.image,
        )

    def _stored(self, rendered: RenderedImage) -> RenderedImage:
        file, format = io.BytesIO(), self._job.params.format
        rendered.image.save(file, format, **ENCODING[format])
        key = self._images.put(self._job, file.getvalue())
        return replace(rendered, key=key, sha256=digest_of(file.getvalue()))


def _blocked(hits: Hits, policy: Policy, why: str) -> OutputBlocked:
    names = ", ".join(f'"{policy.hierarchy[concept].name}"' for concept in list(hits)[:5])
    return OutputBlocked(f"The image showed {names}, {why}")
