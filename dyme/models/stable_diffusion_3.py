"""Stable Diffusion 3 and 3.5."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dyme.models.conditioning import Conditioning
from dyme.models.schedulers import Schedulers, Size
from dyme.models.text import Text, TextEncoder, TextReader
from dyme.models.transformer import FlowSchedulers, FlowTransformer, shift_for


class StableDiffusion3Text(TextEncoder):
    """Encodes prompts for SD3: two CLIPs' states joined, then T5's, or zeros if T5 is left out."""

    def __init__(self, pipeline: Any, limit: int) -> None:
        first = TextReader(pipeline)
        self._clips = [first, TextReader(pipeline, "_2", first.limit)]
        has_t5 = bool(pipeline.text_encoder_3)
        self._t5 = [TextReader(pipeline, "_3", limit, first.limit)] if has_t5 else []
        self._t5_shape = limit, pipeline.transformer.config.joint_attention_dim
        super().__init__([*self._clips, *self._t5], [first, *self._t5])

    @torch.no_grad()
    def encode(self, prompts: Sequence[str], tokens: int | None = None) -> Text:
        outputs = [clip(prompts, None, output_hidden_states=True) for clip in self._clips]
        clip = torch.cat([output.hidden_states[-2] for output in outputs], dim=-1)
        if self._t5:
            t5 = self._t5[0](prompts, None)[0]
        else:
            t5 = clip.new_zeros(len(clip), *self._t5_shape)
        states = torch.cat([functional.pad(clip, (0, t5.shape[2] - clip.shape[2])), t5], dim=1)
        return Text(states, torch.cat([output.text_embeds for output in outputs], dim=-1))


class StableDiffusion3(FlowTransformer):
    """SD3 and SD3.5, which use classifier-free guidance as the U-Nets do."""

    text_class = StableDiffusion3Text

    @classmethod
    def facts_of(cls, pipeline: Any) -> dict[str, Any]:
        own, config = super().facts_of(pipeline), pipeline.transformer.config
        if config.in_channels != pipeline.vae.config.latent_channels:
            raise ValueError("its transformer reads a picture too.")
        step = config.patch_size * pipeline.vae_scale_factor
        longest = config.pos_embed_max_size and config.pos_embed_max_size * step
        return own | {"size_step": step, "longest_side": longest}

    @classmethod
    def schedulers_of(cls, pipeline: Any) -> Schedulers:
        config, side = pipeline.scheduler.config, pipeline.patch_size * pipeline.vae_scale_factor

        def spacing(steps: int, size: Size) -> dict[str, Any]:
            shifts = config.get("use_dynamic_shifting")
            return {"mu": shift_for(config, size, side)} if shifts else {}

        return FlowSchedulers(pipeline.scheduler, spacing)

    def predict(self, latents: Tensor, times: Tensor, conditioning: Conditioning) -> Tensor:
        text = conditioning.rows.text
        inputs = latents.to(self.dtype), text.states, text.pooled, times
        return conditioning.denoiser(*inputs, return_dict=False)[0].float()
