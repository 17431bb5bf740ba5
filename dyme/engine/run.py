"""One image on its way through the denoising steps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from dyme.engine.composition import BARE, Branches, Plan, plan
from dyme.engine.conditioning import Row
from dyme.engine.loaded import LoadedAdapter
from dyme.engine.lora import summed
from dyme.engine.model import Model
from dyme.engine.request import EngineSettings, Request
from dyme.erasure import Erasure, Target

MOST_NEGATED_NAMES = 5


class Run:
    """`adapters` holds one for each target of `erasure`, by concept id."""

    def __init__(
        self,
        model: Model,
        request: Request,
        erasure: Erasure,
        adapters: Mapping[str, LoadedAdapter],
        settings: EngineSettings,
    ) -> None:
        self._model, self._settings, self._composition = model, settings, erasure.composition
        self.warnings: tuple[str, ...] = ()
        facts = model.facts

        prompt = model.text.encode([request.prompt])
        threshold = 0 if erasure.composition == "average" else settings.relevance
        running = [
            target
            for target in erasure.targets
            if target.direct
            or not threshold
            or adapters[target.concept].response(prompt.states) >= threshold
        ]
        self.applied = tuple(target.concept for target in running)
        self._loras = {concept: adapters[concept].lora for concept in self.applied}

        names = self._names_to_negate(running)
        negative = ", ".join(filter(None, [*names, request.negative_prompt]))
        self._text = prompt + (
            model.text.encode([negative]) if negative else model.text.no_negative
        )
        self._negates = bool(names)
        self._warn_of_truncation({"prompt": request.prompt, "negative prompt": negative})
        self._guidance = self._guidance_for(request.guidance_scale, running)

        self._scheduler = model.scheduler(
            request.scheduler or facts.scheduler, request.steps or facts.steps
        )
        self.step, self.steps = 0, len(self._scheduler.timesteps)
        size = (request.width or facts.width, request.height or facts.height)
        self.latents: Tensor = model.noise(request.seed, *size) * self._scheduler.init_noise_sigma
        self._plan = Plan((), ())
        self.rows: list[Row] = []
        """The conditional branches of this step's plan, then the unconditional ones."""
        self._prepare()

    @property
    def time(self) -> Tensor:
        return self._scheduler.timesteps[self.step]

    @property
    def unet_input(self) -> Tensor:
        return self._scheduler.scale_model_input(self.latents, self.time)

    def advance(self, predictions: Tensor) -> None:
        """Take one step, given the U-Net's prediction for each of `rows`."""
        count = len(self._plan.conditional)
        guided = _weighted(self._plan.conditional, predictions[:count])
        if self._plan.unconditional:
            away = _weighted(self._plan.unconditional, predictions[count:])
            guided = away + self._guidance * (guided - away)
        self.latents = self._scheduler.step(guided, self.time, self.latents).prev_sample
        self.step += 1
        if self.step < self.steps:
            self._prepare()
        else:
            self.rows = []

    def _prepare(self) -> None:
        wanted = plan(self._composition, self.applied, self._settings.max_branches, self.step)
        if self._guidance <= 1:
            wanted = replace(wanted, unconditional=())
        elif self._negates:  # an adapter would erase the name that this row must see
            wanted = replace(wanted, unconditional=BARE)
        if wanted != self._plan:
            branches = (*wanted.conditional, *wanted.unconditional)
            texts = [0] * len(wanted.conditional) + [1] * len(wanted.unconditional)
            loras = [summed([self._loras[c] for c in branch.adapters]) for branch in branches]
            self._plan, self.rows = wanted, self._model.rows(self._text[texts], loras)

    def _names_to_negate(self, running: Sequence[Target]) -> list[str]:
        names = dict.fromkeys(target.name for target in running if target.negated)
        if self._composition == "additive" and self._settings.negate_names:
            room = max(len(names), MOST_NEGATED_NAMES)
            return list(names | dict.fromkeys(target.name for target in running))[:room]
        return list(names)

    def _guidance_for(self, asked: float | None, running: Sequence[Target]) -> float:
        default = self._model.facts.guidance_scale
        if asked is None:
            return default
        relies = any(target.negated for target in running) or (self._negates and asked <= 1)
        if relies and asked < default:
            self.warnings += (f"guidance_scale was raised to {default:g}, which erasure needs.",)
            return default
        return asked

    def _warn_of_truncation(self, prompts: Mapping[str, str]) -> None:
        room = self._model.text.limit - 2
        for which, length in zip(
            prompts, self._model.text.lengths([*prompts.values()]), strict=True
        ):
            if length > room:
                self.warnings += (
                    f"The {which} was truncated: the model reads {room} of its {length} tokens.",
                )


def _weighted(branches: Branches, predictions: Tensor) -> Tensor:
    if len(branches) == 1:
        return predictions
    weights = predictions.new_tensor([branch.weight for branch in branches])
    return torch.tensordot(weights, predictions, dims=1)[None]
