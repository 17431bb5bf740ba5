"""One image on its way through the denoising steps."""

from collections.abc import Mapping
from dataclasses import replace

from torch import Tensor

from dyme.engine.cache import AdapterCache
from dyme.engine.loaded import LoadedAdapter
from dyme.engine.settings import EngineSettings
from dyme.engine.steering import steer
from dyme.erasure.composition import BARE, Branch, Plan, plan
from dyme.erasure.selection import Erasure
from dyme.models.conditioning import Row
from dyme.request import Request


class Run:
    """`adapters` holds one for each target of `erasure`, by digest."""

    def __init__(
        self,
        cache: AdapterCache,
        request: Request,
        erasure: Erasure,
        adapters: Mapping[str, LoadedAdapter],
        settings: EngineSettings,
    ) -> None:
        model, facts = cache.model, cache.model.facts
        steering = steer(model, request, erasure, adapters, settings)
        self.applied = tuple(target.concept for target in steering.running)
        self.negative_prompt, self.warnings = steering.negative_prompt, steering.warnings
        self.guidance_scale, self._negates = steering.guidance_scale, steering.negates
        self._cache, self._settings, self._composition = cache, settings, erasure.composition
        self._digests = [target.digest for target in steering.running]
        self._adapters = {digest: adapters[digest] for digest in self._digests}

        self._bare = [model.row(model.text.read(request.prompt)[0]), model.no_negative]
        if self.negative_prompt:
            self._bare[1] = model.row(model.text.read(self.negative_prompt)[0])
        self._scheduler = model.scheduler(
            request.scheduler or facts.scheduler, request.steps or facts.steps
        )
        self._times = self._scheduler.timesteps.unbind()
        self.step, self.steps = 0, len(self._times)
        size = (request.width or facts.width, request.height or facts.height)
        self.latents: Tensor = model.noise(request.seed, *size) * self._scheduler.init_noise_sigma
        self._plan = Plan((), ())
        self.rows: list[Row] = []
        """The conditional branches of this step's plan, then the unconditional ones."""
        self._prepare()

    @property
    def time(self) -> Tensor:
        return self._times[self.step]

    @property
    def unet_input(self) -> Tensor:
        return self._scheduler.scale_model_input(self.latents, self.time)

    def advance(self, predictions: Tensor) -> None:
        """Take one step, given the U-Net's prediction for each of `rows`."""
        guided = (self._weights * predictions).sum(0, keepdim=True)
        (self.latents, *_) = self._scheduler.step(
            guided, self.time, self.latents, return_dict=False
        )
        self.step += 1
        if self.step < self.steps:
            self._prepare()
        else:  # a caller may keep many finished runs
            self.rows, self._bare, self._adapters = [], [], {}

    def _prepare(self) -> None:
        wanted = plan(self._composition, self._digests, self._settings.max_branches, self.step)
        if self.guidance_scale <= 1:
            wanted = replace(wanted, unconditional=())
        elif self._negates:  # an adapter would erase the name that this row must see
            wanted = replace(wanted, unconditional=BARE)
        if wanted != self._plan:
            halves = zip(self._bare, (wanted.conditional, wanted.unconditional), strict=True)
            self.rows = [self._row(bare, branch) for bare, half in halves for branch in half]
            weights = self.latents.new_tensor(wanted.weights(self.guidance_scale))
            self._plan, self._weights = wanted, weights.view(-1, 1, 1, 1)

    def _row(self, bare: Row, branch: Branch) -> Row:
        members = {digest: self._adapters[digest] for digest in branch.adapters}
        return bare.under(self._cache.sum_of(members)) if members else bare
