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
from dyme_service.jobs.job import Job
from dyme_service.jobs.order import ImageFormat
from dyme_service.jobs.problem import BrokenOutput, OutputBlocked, UnsafeOutput
from dyme_service.jobs.receipt import GuardVerdict
from dyme_service.policy.policy import Policy
from dyme_service.services import Services
from dyme_service.worker.guard import Guard, Hits
from dyme_service.worker.step_loop import Denoising
from dyme_service.worker.studio import Studio

ENCODING: dict[ImageFormat, dict[str, int]] = {
    "png": {"compress_level": 3},
    "jpeg": {"quality": 95, "subsampling": 0},
    "webp": {"quality": 95},
}


@dataclass(frozen=True)
class Draft:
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


class Easel:
    def __init__(self, services: Services, studio: Studio, job: Job, index: int) -> None:
        self._services, self._studio, self._job, self._index = services, studio, job, index
        self._draft: Draft | None = None
        self._denoising: Denoising | None = None
        self._flagged: tuple[str, ...] = ()
        self.verdict: GuardVerdict = "passed" if studio.guard else "off"

    @property
    def step(self) -> int:
        return self._denoising.run.step if self._denoising and self._denoising.run else 0

    async def settle(self, policy: Policy) -> Draft:
        """A stored image that may leave under `policy`. Work that still counts is not redone."""
        job = self._job
        if (draft := self._draft) is None:
            draft = await self._draw(policy)
        elif not await asyncio.to_thread(draft.coverage.holds, job.order, job.tenant, policy):
            self._services.metrics.redraws.inc()
            draft = await self._draw(policy)
        if guard := self._studio.guard:
            draft = await self._guarded(draft, guard, policy)
        self._draft = draft
        if not draft.key:
            self._draft = await asyncio.to_thread(self._stored, draft)
        return self._draft

    async def _guarded(self, draft: Draft, guard: Guard, policy: Policy) -> Draft:
        in_force = policy.guarded(self._job.tenant)
        if draft.looked_for is in_force:
            return draft
        while hits := await guard.hits(draft.image, in_force):
            if not guard.enforces:
                await guard.report(self._job, draft.image, hits, "observed")
                self.verdict = "observed"
                break
            if self._flagged:
                await guard.report(self._job, draft.image, hits, "refused")
                raise _blocked(hits, policy, "even after it was drawn again. Reword the prompt.")
            try:
                plan = await asyncio.to_thread(self._plan, policy, tuple(hits))
            except ConceptBlocked as error:
                await guard.report(self._job, draft.image, hits, "refused")
                raise _blocked(hits, policy, "which cannot be erased yet. Try later.") from error
            await guard.report(self._job, draft.image, hits, "retried")
            self._flagged, self._draft, self.verdict = tuple(hits), None, "retried"
            draft = await self._paint(*plan, policy)
        return replace(draft, looked_for=in_force)

    async def _draw(self, policy: Policy) -> Draft:
        subset, erasure = await asyncio.to_thread(self._plan, policy, self._flagged)
        return await self._paint(subset, erasure, policy)

    def _plan(self, policy: Policy, flagged: Sequence[str]) -> tuple[Resolution, Erasure]:
        order, ability = self._job.order, self._studio.ability
        order.check_fit(ability.facts, self._services.settings)
        subset = subset_of(order, self._job.tenant, policy, flagged)
        with self._services.jobs.admission.noting_demand(subset):
            erasure = ability.erasure(order, subset, policy)
        # What the guard saw may be a member already, and idle or missing from the negative prompt.
        seen = [
            replace(t, direct=True, negated=True) for t in erasure.targets if t.concept in flagged
        ]
        others = [target for target in erasure.targets if target.concept not in flagged]
        self._studio.steps.engine.fetch(erasure)  # Here, so that a slow store stalls no batch.
        return subset, replace(erasure, targets=(*seen, *others))

    async def _paint(self, subset: Resolution, erasure: Erasure, policy: Policy) -> Draft:
        facts = self._studio.ability.facts
        request = self._job.order.request(self._index, subset.prompt, facts)
        self._services.metrics.subset_size.observe(len(subset.concepts))
        self._denoising = self._studio.steps.submit(request, erasure, self._index)
        run = await self._denoising.finished()
        picture = await self._studio.decode(run.latents)
        if picture.fault == "unsafe":
            raise UnsafeOutput("The model's safety checker refused the image. Reword the prompt.")
        if picture.image is None:
            raise BrokenOutput("The model's output was NaN. Try another seed, or a wider --dtype.")
        return Draft(
            request=request,
            subset=subset,
            coverage=Coverage.of(subset, policy),
            erasure=erasure,
            release=policy.release(facts.fingerprint).id,
            applied=run.applied,
            warnings=run.warnings,
            image=picture.image,
        )

    def _stored(self, draft: Draft) -> Draft:
        file, format = io.BytesIO(), self._job.order.format
        draft.image.save(file, format, **ENCODING[format])
        key = self._services.jobs.results.put(self._job, file.getvalue())
        return replace(draft, key=key, sha256=digest_of(file.getvalue()))


def _blocked(hits: Hits, policy: Policy, why: str) -> OutputBlocked:
    names = ", ".join(f'"{policy.hierarchy[concept].name}"' for concept in list(hits)[:5])
    return OutputBlocked(f"The image showed {names}, {why}")
