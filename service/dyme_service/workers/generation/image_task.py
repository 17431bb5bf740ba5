"""One image of a job, drawn and redrawn until the policy and the guard both let it go."""

import asyncio
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from PIL.Image import Image

from dyme.concepts.concept import Concept
from dyme.concepts.resolution import Resolution
from dyme.engine.sequence import LoadedPlan
from dyme.erasure.guard import Guard, GuardVerdict, HitOutcome
from dyme.erasure.input_check import InputCheck, style_remarks
from dyme.erasure.locating import Search, run_awaiting
from dyme.erasure.plan import Plan
from dyme.erasure.planning import PlanSettings
from dyme.judge.hit import Origin
from dyme.judge.verdict import UNDESCRIBED
from dyme_adapters.canonical import digest_of
from dyme_adapters.errors import AdapterRefused
from dyme_service.jobs.coverage import Coverage, subset_of
from dyme_service.jobs.images import ImageStore
from dyme_service.jobs.inputs import InputStore
from dyme_service.jobs.job import Job
from dyme_service.jobs.params import ImageFormat
from dyme_service.metrics import Metrics
from dyme_service.policy.reviews import Reviews
from dyme_service.policy.snapshot import Policy
from dyme_service.releases.demand import Demand
from dyme_service.settings import Settings
from dyme_service.workers.generation.context import InferenceContext
from dyme_service.workers.generation.step_loop import Denoising
from dyme_service.workers.look import Hits

ENCODING: dict[ImageFormat, dict[str, int]] = {
    "png": {"compress_level": 3},
    "jpeg": {"quality": 95, "subsampling": 0},
    "webp": {"quality": 95},
}


@dataclass(frozen=True)
class RenderedImage:
    """An image, and what it was drawn under."""

    image: Image
    plan: Plan
    subset: Resolution
    coverage: Coverage
    release: str
    warnings: tuple[str, ...]
    looked_for: Sequence[Concept] | None = None
    """What the guard has already looked for in this image."""
    verdict: GuardVerdict = "off"
    observed: Sequence[Concept] = ()
    key: str = ""
    """Where its file is, once it is stored."""
    sha256: str = ""


class ImageTask:
    """Plans, draws, guards and stores one image, and does so again as the policy requires."""

    def __init__(
        self,
        job: Job,
        index: int,
        *,
        inference: InferenceContext,
        settings: Settings,
        demand: Demand,
        reviews: Reviews,
        images: ImageStore,
        inputs: InputStore,
        metrics: Metrics,
    ) -> None:
        self._job, self._index, self._inference, self._settings = job, index, inference, settings
        self._demand, self._reviews, self._images, self._metrics = demand, reviews, images, metrics
        self._inputs = inputs
        self._input: InputCheck | None = None
        self._guard = Guard(enforces=settings.guard == "enforce")
        self._rendered: RenderedImage | None = None
        self._denoising: Denoising | None = None

    @property
    def share_done(self) -> float:
        """How far the current drawing has come, from 0 to 1."""
        sequence = self._denoising and self._denoising.sequence
        return sequence.step / sequence.steps if sequence else 0

    async def settle(self, policy: Policy) -> RenderedImage:
        """A stored image that may leave under `policy`. Work that still counts is not redone."""
        rendered = self._rendered
        if rendered and not await asyncio.to_thread(self._still_counts, rendered, policy):
            self._metrics.redraws.inc()
            rendered = None
        if rendered is None:
            if self._job.params.edit:
                self._input = await self._checked_input(policy)
            planned = await asyncio.to_thread(self._plan, policy, self._guard.flagged)
            rendered = await self._draw(*planned, policy)
        self._rendered = rendered = await self._guarded(rendered, policy)
        if not rendered.key:
            self._rendered = await asyncio.to_thread(self._stored, rendered)
        return self._rendered

    async def _checked_input(self, policy: Policy) -> InputCheck:
        """The job's input picture, and where it shows what the tenant may not draw."""
        job, facts = self._job, self._inference.capabilities.facts
        job.params.check_fit(facts, self._settings)
        check = InputCheck(await asyncio.to_thread(self._inputs.picture, job, facts))
        await self._run(check.search(policy.hierarchy), policy)
        return check

    async def _run(self, search: Search[None], policy: Policy) -> None:
        """Run a search for regions to redraw, if there is a guard that enforces."""
        if (look := self._inference.look) and self._guard.enforces:
            await run_awaiting(search, lambda view: look(view, policy, self._job.tenant, "edited"))

    def _plan(self, policy: Policy, flagged: Sequence[str]) -> tuple[Resolution, LoadedPlan]:
        """Resolve the prompt and fetch its adapters, here, so that a slow store stalls no step."""
        params, capabilities = self._job.params, self._inference.capabilities
        params.check_fit(capabilities.facts, self._settings)
        check, flagged = self._input, (*flagged, *(self._input.found if self._input else ()))
        subset = subset_of(params, self._job.tenant, policy, flagged)
        subset = check.explained(subset) if check else subset
        with self._demand.noting_refusal(subset):
            erasure = capabilities.erasure(subset, policy, params.composition, flagged)
        request = params.request(self._index)
        request, picture = (check.applied_to(request), check.picture) if check else (request, None)
        return subset, self._inference.engine.plan(request, erasure, picture)

    async def _draw(self, subset: Resolution, loaded: LoadedPlan, policy: Policy) -> RenderedImage:
        self._metrics.subset_size.observe(len(subset.concepts))
        self._rendered, self._denoising = None, self._inference.steps.submit(loaded, self._index)
        picture = await self._inference.decode((await self._denoising.finished()).latents)
        return RenderedImage(
            picture.require(),
            loaded.plan,
            subset,
            Coverage.of(subset, policy, [loaded.plan]),
            policy.release(self._inference.capabilities.facts.fingerprint).id,
            (
                *loaded.plan.warnings,
                *picture.warnings,
                *(self._input.warnings if self._input else ()),
                *style_remarks(
                    loaded.plan.request, bool(self._inference.look) and self._guard.enforces
                ),
                *([] if subset.complete else [UNDESCRIBED]),
            ),
        )

    async def _guarded(self, rendered: RenderedImage, policy: Policy) -> RenderedImage:
        """The image, or its retry, once the judge has looked for all that is in force."""
        look, in_force = self._inference.look, policy.guarded(self._job.tenant)
        if look is None or rendered.looked_for is in_force:
            return rendered
        if not (look.judge or policy.hierarchy.has_pictures):  # A matcher alone would see nothing.
            return rendered
        origin: Origin = "edited" if self._input or rendered.plan.request.loras else "drawn"
        while hits := await look(rendered.image, policy, self._job.tenant, origin):
            seen = [policy.hierarchy[concept] for concept in hits]
            if self._input:
                await self._run(
                    self._input.redraw_too(rendered.image, hits, policy.hierarchy), policy
                )
            plan, report = (
                partial(self._plan, policy),
                partial(self._report, rendered, hits, policy),
            )
            if not (retry := await asyncio.to_thread(self._guard.review, seen, plan, report)):
                break
            rendered = await self._draw(*retry, policy)
        verdict, observed = self._guard.verdict, self._guard.observed
        return replace(rendered, looked_for=in_force, verdict=verdict, observed=observed)

    def _report(
        self, rendered: RenderedImage, hits: Hits, policy: Policy, outcome: HitOutcome
    ) -> None:
        """Put a hit on the review list, where an officer can make the prompt's words an alias."""
        job, engine, words = self._job, self._inference.engine, {}
        entries = policy.release(engine.model.facts.fingerprint).entries
        for concept in hits.keys() & entries.keys():
            with suppress(AdapterRefused):
                adapter = engine.adapters[entries[concept].digest]
                words[concept] = adapter.responding_words(job.params.prompt, PlanSettings.relevance)
        self._reviews.record(
            prompt=job.params.prompt,
            tenant=job.tenant,
            job_id=job.id,
            hits={concept: hit.score for concept, hit in hits.items()},
            outcome=outcome,
            image=rendered.image,
            words=words,
        )
        self._metrics.guard_hits.labels(outcome).inc()

    def _still_counts(self, rendered: RenderedImage, policy: Policy) -> bool:
        job, capabilities = self._job, self._inference.capabilities
        return rendered.coverage.holds(job.params, job.tenant, policy) and rendered.plan.in_force(
            policy.release(capabilities.facts.fingerprint)
        )

    def _stored(self, rendered: RenderedImage) -> RenderedImage:
        file, format = io.BytesIO(), self._job.params.format
        rendered.image.save(file, format, **ENCODING[format])
        key = self._images.put(self._job, file.getvalue())
        return replace(rendered, key=key, sha256=digest_of(file.getvalue()))
