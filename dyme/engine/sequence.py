"""The state of one image while it is denoised, and the plan that it starts from."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from dyme.engine.cache import AdapterCache
from dyme.engine.forecast import Forecast
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.plan import Plan, PlannedRow
from dyme.erasure.reuse import Reuse
from dyme.models.conditioning import Row
from dyme.models.editing import Editing, EncodedInput
from dyme.models.schedulers import Sampler
from dyme.models.styles import Styles
from dyme.models.text import Text

Shape = tuple[int, ...]


@dataclass(frozen=True)
class LoadedPlan:
    """A plan with all that it needs at hand, so that starting it waits for nothing."""

    plan: Plan
    cache: AdapterCache
    adapters: Mapping[str, LoadedAdapter]
    """The plan's adapters by digest, held here in case the cache evicts them meanwhile."""
    sampler: Sampler
    """Template of the noise scheduler, copied for each sequence."""
    texts: Mapping[str | None, Text]
    """Each prompt that a row reads, encoded."""
    styles: Styles = ()
    input: EncodedInput | None = None


class Sequence:
    """One image being denoised: its latents, its sampler and the rows of the current step."""

    def __init__(self, loaded: LoadedPlan) -> None:
        model, request = loaded.cache.model, loaded.plan.request
        self.plan, self._cache, self._adapters = loaded.plan, loaded.cache, loaded.adapters
        guidance = float(request.guidance_scale or 0)
        self._bare = {
            prompt: model.row(text, guidance).styled(loaded.styles)
            for prompt, text in loaded.texts.items()
        }

        self._sampler = loaded.sampler.copy()
        self._generator = torch.Generator().manual_seed(request.seed)
        # A stochastic step draws noise in its input's dtype, and each dtype draws other noise.
        self._dtype = model.dtype if self._sampler.stochastic else torch.float32
        self._editing = loaded.input and Editing(
            model, loaded.input, self._sampler, self._generator
        )
        if self._editing:
            self.latents: Tensor = self._editing.start
        else:
            noise = model.noise(self._generator, *model.facts.size_of(request))
            self.latents = noise * self._sampler.noise_scale
        self.step, self.steps = 0, len(self._sampler.times)
        self.error: Exception | None = None
        """The failure that ended the sequence before its last step, if one did."""
        self._reuse = self.plan.reuse or Reuse(full_share=1)
        self._shallow_steps = self._reuse.shallow_steps(self.steps)
        self._features = Forecast(self._reuse.momentum)
        self._others: Tensor | float = 0
        """What guidance and the other rows add to the first row's prediction at a shallow step."""
        self._rows: list[Row]
        self._weights: Tensor  # [guidance or contrast, row, ...]
        self._start_turn()
        self.shape: Shape = (*self.model_input.shape, self.rows[0].text.states.shape[1])
        """Sequences share a forward pass if their inputs and their texts are of one size."""

    @property
    def done(self) -> bool:
        return self.step == self.steps or self.error is not None

    @property
    def time(self) -> float:
        return self._sampler.times[self.step]

    @property
    def model_input(self) -> Tensor:
        scaled = self._sampler.scaled(self.latents, self.step)
        return self._editing.with_context(scaled) if self._editing else scaled

    @property
    def is_shallow(self) -> bool:
        """Whether the current step skips the denoiser's deep layers."""
        return self.step in self._shallow_steps and not self.done

    @property
    def rows(self) -> list[Row]:
        """The rows that the current step runs. The list is the same object while they are."""
        return self._first_row if self.is_shallow else self._rows

    @property
    def features(self) -> Tensor:
        """The first row's deep features for a shallow step, forecast from that row's own."""
        return self._features.at(self.step)

    def advance(self, predictions: Tensor, features: Tensor) -> None:
        """Take one step, given the model's prediction and deep features for each of `rows`."""
        if self.is_shallow:
            self._others *= self._reuse.fade
            guided = predictions + self._others
        else:
            guided = self._guided(predictions)
            if self._shallow_steps:
                self._features.add(self.step, features[:1].clone())
                self._others = guided - predictions[:1]
        guided, latents = guided.to(self._dtype), self.latents.to(self._dtype)
        self.latents = self._sampler.step(latents, self.step, guided, self._generator).float()
        self.step += 1
        if self._editing:
            self.latents = self._editing.held(self.latents, self.step)
        if self.done:  # a caller may keep many finished sequences
            self._rows, self._bare, self._adapters, self._editing = [], {}, {}, None
            del self._first_row, self._features, self._others
        elif len(self.plan.turns) > 1:
            self._start_turn()

    def _guided(self, predictions: Tensor) -> Tensor:
        guided, push = (self._weights * predictions).sum(1, keepdim=True)
        if contrast := self.plan.contrast:
            peak = push.square().mean(1).max().sqrt()
            guided = guided + push * (contrast.limit / peak).clamp(max=1)
        return guided

    def _start_turn(self) -> None:
        planned = self.plan.turns[self.step % len(self.plan.turns)]
        self._rows = [self._row(each) for each in planned]
        self._first_row = self._rows[:1]
        weights = [[each.weight for each in planned], [each.contrast for each in planned]]
        self._weights = self.latents.new_tensor(weights).view(2, -1, 1, 1, 1)

    def _row(self, planned: PlannedRow) -> Row:
        digests = [each.digest for each in self.plan.adapters if each.concept in planned.concepts]
        bare, members = (
            self._bare[self.plan.prompt_of(planned)],
            {d: self._adapters[d] for d in digests},
        )
        return bare.under(self._cache.sum_of(members)) if members else bare
