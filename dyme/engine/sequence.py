"""One image on its way through the denoising steps."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from dyme.engine.cache import AdapterCache
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.plan import Plan, PlannedRow
from dyme.models.conditioning import Row
from dyme.models.schedulers import Sampler


@dataclass(frozen=True)
class LoadedPlan:
    """A plan with all that it needs at hand, so that starting it waits for nothing."""

    plan: Plan
    adapters: Mapping[str, LoadedAdapter]
    """By digest. They are held here, whatever the cache lets go meanwhile."""
    sampler: Sampler
    """Unused. Each sequence takes a copy."""


class Sequence:
    """One image being denoised: its latents, its sampler and the rows of the current step."""

    def __init__(self, loaded: LoadedPlan, cache: AdapterCache) -> None:
        model, request = cache.model, loaded.plan.request
        self.plan, self._cache, self._adapters = loaded.plan, cache, loaded.adapters
        self._bare: dict[str | None, Row] = {}
        """By prompt, where None stands for no negative prompt."""

        self._sampler = loaded.sampler.copy()
        self._generator = torch.Generator().manual_seed(request.seed)
        # A stochastic step draws noise in its input's dtype, and each dtype draws other noise.
        self._dtype = model.dtype if self._sampler.stochastic else torch.float32
        noise = model.noise(self._generator, *model.facts.size_of(request))
        self.latents: Tensor = noise * self._sampler.noise_scale
        self.step, self.steps = 0, len(self._sampler.times)
        self.error: Exception | None = None
        """Why it ended early, if it did."""
        self.rows: list[Row]
        self._weights: Tensor  # [guidance or contrast, row, ...]
        self._start_turn()

    @property
    def done(self) -> bool:
        return self.step == self.steps or self.error is not None

    @property
    def time(self) -> float:
        return self._sampler.times[self.step]

    @property
    def model_input(self) -> Tensor:
        return self._sampler.scaled(self.latents, self.step)

    def advance(self, predictions: Tensor) -> None:
        """Take one step, given the model's prediction for each of `rows`."""
        guided, push = (self._weights * predictions).sum(1, keepdim=True)
        if contrast := self.plan.contrast:
            peak = push.square().mean(1).max().sqrt()
            guided = guided + push * (contrast.limit / peak).clamp(max=1)
        guided, latents = guided.to(self._dtype), self.latents.to(self._dtype)
        self.latents = self._sampler.step(latents, self.step, guided, self._generator).float()
        self.step += 1
        if self.done:  # a caller may keep many finished sequences
            self.rows, self._bare, self._adapters = [], {}, {}
        elif len(self.plan.turns) > 1:
            self._start_turn()

    def _start_turn(self) -> None:
        planned = self.plan.turns[self.step % len(self.plan.turns)]
        self.rows = [self._row(each) for each in planned]
        weights = [[each.weight for each in planned], [each.contrast for each in planned]]
        self._weights = self.latents.new_tensor(weights).view(2, -1, 1, 1, 1)

    def _row(self, planned: PlannedRow) -> Row:
        digests = [each.digest for each in self.plan.adapters if each.concept in planned.concepts]
        bare, members = self._bare_row(planned), {d: self._adapters[d] for d in digests}
        return bare.under(self._cache.sum_of(members)) if members else bare

    def _bare_row(self, planned: PlannedRow) -> Row:
        model, request, contrast = self._cache.model, self.plan.request, self.plan.contrast
        prompt: str | None = contrast.prompt if contrast and planned.named else request.prompt
        if planned.negative:
            prompt = request.negative_prompt or None
        if prompt not in self._bare:
            text = model.text.no_negative if prompt is None else model.text.read(prompt)
            self._bare[prompt] = model.row(text, float(request.guidance_scale or 0))
        return self._bare[prompt]
