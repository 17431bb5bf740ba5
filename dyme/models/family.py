"""A loaded Stable Diffusion checkpoint. Nothing in it changes, so threads can share it."""

import copy
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import torch
from diffusers import DDIMScheduler, DPMSolverMultistepScheduler, EulerDiscreteScheduler
from torch import Tensor, nn

from dyme.models.attention import PROJECTIONS
from dyme.models.conditioning import Conditioning, Row
from dyme.models.decoder import Decoder
from dyme.models.lora import Lora
from dyme.models.text import Text, TextEncoder
from dyme.models.unet import RowUNet
from dyme.request import ModelFacts, SchedulerName

SCHEDULERS = {
    "ddim": DDIMScheduler,
    "euler": EulerDiscreteScheduler,
    "dpm++": DPMSolverMultistepScheduler,
}


class ModelFamily:
    """Takes over `pipeline`, and lays its convolutions out channels-last."""

    def __init__(self, pipeline: Any, facts: ModelFacts) -> None:
        self.facts = facts
        self.unet = pipeline.unet.requires_grad_(False).to(memory_format=torch.channels_last)
        self.device: torch.device = self.unet.device
        self.dtype: torch.dtype = self.unet.dtype
        self.text = TextEncoder(pipeline)
        self.decode = Decoder(pipeline)
        self.row_unet = RowUNet(self.unet, self.decode.scale)

        blocks = [key.removesuffix(".processor") for key in self.unet.attn_processors]
        self.cross_attention = [b for b in blocks if self.unet.get_submodule(b).is_cross_attention]
        self.layers: Mapping[str, nn.Linear] = {
            f"{block}.{name}": self.unet.get_submodule(f"{block}.{name}")
            for block in blocks
            for name in PROJECTIONS.values()
        }
        """Those that an adapter may change."""
        self.text_layers = self.cross_attention_layers("kv")
        self.no_negative = self.row(self.text.no_negative)

        self._scheduler_config = pipeline.scheduler.config
        self._fresh_scheduler = lru_cache(maxsize=64)(self._build_scheduler)

    def cross_attention_layers(self, projections: str) -> list[str]:
        """`projections` is some of the letters q, k, v and o."""
        return [
            f"{b}.{PROJECTIONS[letter]}" for b in self.cross_attention for letter in projections
        ]

    def scheduler(self, name: SchedulerName, steps: int) -> Any:
        """A scheduler has state, so each request gets its own."""
        return copy.deepcopy(self._fresh_scheduler(name, steps))

    def noise(self, seed: int, width: int, height: int) -> Tensor:
        """Drawn on the CPU in the model's dtype, as diffusers draws it for a CPU generator."""
        scale, generator = self.decode.scale, torch.Generator().manual_seed(seed)
        shape = (1, self.unet.config.in_channels, height // scale, width // scale)
        return torch.randn(shape, generator=generator, dtype=self.dtype).float().to(self.device)

    def row(self, text: Text) -> Row:
        """One prompt, with no adapter."""
        states = text.states[0]
        return Row(states, text.pooled[0], {p: self.layers[p](states) for p in self.text_layers})

    def condition(
        self, text: Text, lora: Lora, seen: dict[str, Tensor] | None = None
    ) -> Conditioning:
        """A whole batch at once, given adapters that are already stacked by row."""
        outputs = {layer: self.layers[layer](text.states) for layer in self.text_layers}
        outputs |= {p: outputs[p] + lora[p](text.states) for p in outputs if p in lora}
        return Conditioning(outputs, lora, text.pooled, seen)

    def predict(
        self, latents: Tensor, times: Tensor, rows: Conditioning, owners: Tensor | None = None
    ) -> Tensor:
        """One forward pass, in float32 on the way in and out whatever the model's dtype.

        Rows may share latents and times: `owners` then gives each row's, in ascending order.
        """
        return self.row_unet(latents, times, rows, owners)

    def _build_scheduler(self, name: SchedulerName, steps: int) -> Any:
        # A checkpoint may name the stochastic solver, whose noise would not follow the seed.
        options = {"algorithm_type": "dpmsolver++"} if name == "dpm++" else {}
        scheduler = SCHEDULERS[name].from_config(self._scheduler_config, **options)
        scheduler.set_timesteps(steps)
        if name == "ddim":  # trailing spacing can round its way to an extra, ruinous step at −1
            scheduler.timesteps = scheduler.timesteps[:steps]
        return scheduler
