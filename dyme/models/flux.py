"""FLUX.1, dev and schnell."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dyme.models.conditioning import Conditioning
from dyme.models.schedulers import Schedulers, Size
from dyme.models.text import Text, TextEncoder, TextReader
from dyme.models.transformer import FlowSchedulers, FlowTransformer, shift_for

PATCH = 2
"""The latent positions along each side of one FLUX image token."""


class FluxText(TextEncoder):
    """Encodes prompts for FLUX.1, as T5's token states and CLIP's pooled embedding."""

    def __init__(self, pipeline: Any, limit: int) -> None:
        self._clip, self._t5 = TextReader(pipeline), TextReader(pipeline, "_2", limit)
        super().__init__([self._clip, self._t5], [self._t5])

    @torch.no_grad()
    def encode(self, prompts: Sequence[str], tokens: int | None = None) -> Text:
        return Text(self._t5(prompts, None)[0], self._clip(prompts, None).pooler_output)


class Flux(FlowTransformer):
    """FLUX.1, which runs without CFG: dev takes the guidance scale as input, schnell ignores it."""

    text_class = FluxText

    @classmethod
    def facts_of(cls, pipeline: Any) -> dict[str, Any]:
        own = super().facts_of(pipeline)
        channels = PATCH**2 * pipeline.vae.config.latent_channels
        if pipeline.transformer.config.in_channels != channels:
            raise ValueError("its transformer reads a picture too, as Fill, Canny and Depth do.")
        return own | {"size_step": PATCH * pipeline.vae_scale_factor, "embeds_guidance": True}

    @classmethod
    def schedulers_of(cls, pipeline: Any) -> Schedulers:
        config, side = pipeline.scheduler.config, PATCH * pipeline.vae_scale_factor

        def spacing(steps: int, size: Size) -> dict[str, Any]:
            even = not config.get("use_flow_sigmas")
            sigmas = {"sigmas": np.linspace(1.0, 1 / steps, steps)} if even else {}
            return {**sigmas, "mu": shift_for(config, size, side)}

        return FlowSchedulers(pipeline.scheduler, spacing)

    def predict(self, latents: Tensor, times: Tensor, conditioning: Conditioning) -> Tensor:
        rows, patches = conditioning.rows, functional.pixel_unshuffle(latents, PATCH)
        sides = [torch.arange(n, device=self.device) for n in (1, *patches.shape[2:])]
        output = conditioning.denoiser(
            patches.flatten(2).mT.to(self.dtype),
            rows.text.states,
            rows.text.pooled,
            times.to(self.dtype) / 1000,
            img_ids=torch.cartesian_prod(*sides).to(self.dtype),
            txt_ids=rows.text.states.new_zeros(rows.text.states.shape[1], 3),
            guidance=rows.guidance if self.denoiser.config.guidance_embeds else None,
            return_dict=False,
        )[0]
        return functional.pixel_shuffle(output.float().mT.reshape(patches.shape), PATCH)
