"""The checkpoint's own scheduler, and the usual others built from its config."""

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import diffusers
import torch
from torch import Tensor

from dyme.errors import BadRequest
from dyme.request import SchedulerName

Size = tuple[int, int]
"""A picture's width and height."""
Named = Mapping[SchedulerName, tuple[str, dict[str, Any]]]
"""Maps a scheduler's name to its diffusers class, and to overrides of the checkpoint's config."""
Spacing = Callable[[int, Size], dict[str, Any]]
"""A function from steps and picture size to extra arguments for a scheduler's `set_timesteps`."""

# A checkpoint's config may name another solver or other sigmas, which these must override.
_ODE, _SDE = {"algorithm_type": "dpmsolver++"}, {"algorithm_type": "sde-dpmsolver++"}
_KARRAS = {"use_karras_sigmas": True, "use_exponential_sigmas": False, "use_beta_sigmas": False}
NAMED: Named = {
    "ddim": ("DDIMScheduler", {}),
    "euler": ("EulerDiscreteScheduler", {}),
    "dpm++": ("DPMSolverMultistepScheduler", _ODE),
    "pndm": ("PNDMScheduler", {}),
    "euler-a": ("EulerAncestralDiscreteScheduler", {}),
    "lcm": ("LCMScheduler", {}),
    "unipc": ("UniPCMultistepScheduler", {}),
    "dpm++-karras": ("DPMSolverMultistepScheduler", _ODE | _KARRAS),
    "dpm++-sde": ("DPMSolverMultistepScheduler", _SDE),
    "dpm++-sde-karras": ("DPMSolverMultistepScheduler", _SDE | _KARRAS),
}
TRIAL_STEPS, ANY_SIZE = 5, (1024, 1024)


class Sampler:
    """A scheduler with its timesteps set. Stepping changes it, so each image takes a copy."""

    def __init__(self, scheduler: Any, steps: int, **spacing: Any) -> None:
        self._scheduler, self._steps = scheduler, steps
        # Timesteps stay on the CPU. A step indexes by them, and would wait to read one back.
        scheduler.set_timesteps(steps, device="cpu", **spacing)
        self._timesteps = scheduler.timesteps
        if isinstance(scheduler, diffusers.DDIMScheduler):
            # Trailing spacing can round its way to an extra, ruinous step at −1.
            self._timesteps = self._timesteps[:steps]
        self.times: list[float] = self._timesteps.tolist()
        """The timestep of each call of the denoiser. Some schedulers make more calls than steps."""
        self.noise_scale = getattr(scheduler, "init_noise_sigma", 1)
        self.stochastic = False
        self._seeded = "generator" in inspect.signature(scheduler.step).parameters

    def copy(self) -> "Sampler":
        return copy.deepcopy(self)

    def skipped(self, strength: float) -> int:
        """How many denoiser calls img2img skips at `strength`. At least one step remains.

        diffusers rounds up the steps that a flow runs, but with two that would lose the picture.
        """
        rounds_up = hasattr(self._scheduler, "scale_noise") and self._steps > 2
        run = self._steps * strength
        steps = int(self._steps - run) if rounds_up else self._steps - int(run)
        return min(steps, self._steps - 1) * self._scheduler.order

    def begin_at(self, at: int) -> None:
        """Skip the denoiser calls before number `at`, and number the rest from 0."""
        self._timesteps, self.times = self._timesteps[at:], self.times[at:]
        if hasattr(self._scheduler, "set_begin_index"):
            self._scheduler.set_begin_index(at)

    def noised(self, clean: Tensor, noise: Tensor, at: int) -> Tensor:
        """Add `noise` to clean latents, at the level of denoiser call number `at`."""
        time = self._timesteps[at : at + 1]
        if hasattr(self._scheduler, "scale_noise"):
            return self._scheduler.scale_noise(clean, time, noise)
        return self._scheduler.add_noise(clean, noise, time)

    def scaled(self, latents: Tensor, at: int) -> Tensor:
        """Scale latents as the scheduler requires for denoiser call number `at`."""
        scale = getattr(self._scheduler, "scale_model_input", None)
        return scale(latents, self._timesteps[at]) if scale else latents

    def step(
        self, latents: Tensor, at: int, output: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Take a scheduler step, given the guided prediction of denoiser call number `at`."""
        seeded = {"generator": generator} if self._seeded else {}
        time = self._timesteps[at]
        return self._scheduler.step(output, time, latents, **seeded, return_dict=False)[0]


class Schedulers:
    """Makes samplers for one checkpoint. `own` is the scheduler that it was saved with."""

    named: ClassVar[Named] = NAMED

    def __init__(self, own: Any, spacing: Spacing | None = None) -> None:
        self.own, self._spacing = own, spacing
        self._tried = lru_cache(maxsize=64)(self._try)

    def get(self, name: SchedulerName, steps: int, size: Size = ANY_SIZE) -> Sampler:
        """A sampler template, to copy for each image. Raises BadRequest if `steps` cannot run."""
        try:
            return self._tried(name, steps, size if self._spacing else ANY_SIZE)
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            label = type(self.own).__name__ if name == "checkpoint" else name
            problem = f"cannot be {steps} with the scheduler {label}: {str(error).rstrip('.')}."
            raise BadRequest("steps", problem) from error

    @cached_property
    def names(self) -> tuple[SchedulerName, ...]:
        """The schedulers that run on this checkpoint's noise schedule and kind of prediction."""
        return (*filter(self._suits, self.named), "checkpoint")

    @property
    def own_name(self) -> SchedulerName:
        """The name, such as "ddim", that gives the checkpoint's own scheduler, or "checkpoint"."""
        own = _settings(self.own)
        return next(name for name in self.names if _settings(self._build(name)) == own)

    def _build(self, name: SchedulerName) -> Any:
        if name == "checkpoint":
            return copy.deepcopy(self.own)
        (kind, options), config = self.named[name], self.own.config
        if name == "ddim":  # it clips to ±1 unless told not to, which suits only pixels
            stated = "clip_sample" not in config.get("_use_default_values", ())
            options = {"clip_sample": stated and config.get("clip_sample", False)}
        # diffusers would print a warning of each setting that this class does not have.
        known = {*_parameters(getattr(diffusers, kind)), "_use_default_values"}
        settings = {name: value for name, value in config.items() if name in known}
        return getattr(diffusers, kind).from_config(settings, **options)

    def _suits(self, name: SchedulerName) -> bool:
        try:
            built = self._build(name)
            self._tried(name, TRIAL_STEPS, ANY_SIZE)
        except (ArithmeticError, IndexError, NotImplementedError, ValueError):
            return False
        return self._same_schedule(built)

    def _same_schedule(self, built: Any) -> bool:
        """Whether `built` has the checkpoint's noise levels. `from_config` may drop settings."""
        own = getattr(self.own, "alphas_cumprod", None)
        return own is not None and torch.allclose(built.alphas_cumprod, own, atol=1e-6)

    def _try(self, name: SchedulerName, steps: int, size: Size) -> Sampler:
        """Build a sampler, and check it by running every step on one latent position."""
        spacing = self._spacing(steps, size) if self._spacing else {}
        sampler = Sampler(self._build(name), steps, **spacing)
        trial, generator = sampler.copy(), torch.Generator()
        latents, unused = torch.ones(1, 1, 1, 1), generator.get_state()
        for at in range(len(trial.times)):
            latents = trial.step(latents, at, trial.scaled(latents, at) / 2, generator)
        if not trial.times or not latents.isfinite().all():
            raise ArithmeticError("its arithmetic overflows")
        sampler.stochastic = not generator.get_state().equal(unused)
        return sampler


def _settings(scheduler: Any) -> tuple[type, dict[str, Any]]:
    kind = type(scheduler)
    return kind, {name: scheduler.config.get(name) for name in _parameters(kind)}


def _parameters(kind: type) -> list[str]:
    return list(inspect.signature(kind).parameters)
