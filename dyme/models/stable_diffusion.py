"""Stable Diffusion 1.x, 2.x and XL, with their Turbo and LCM distillations."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from diffusers.models.embeddings import get_timestep_embedding
from torch import Tensor, nn

from dyme.models import speedups
from dyme.models.conditioning import Conditioning, RowBatch
from dyme.models.decoder import Decoder
from dyme.models.deep_features import UNetFeatures
from dyme.models.family import PROJECTIONS, ModelFamily
from dyme.models.layers import Observed, with_layers
from dyme.models.text import Text, TextEncoder, TextReader
from dyme.request import ModelFacts
from dyme_adapters.errors import DymeError

UNET_OPTIONS = {
    "addition_embed_type": (None, "text_time"),
    "class_embed_type": (None,),
    "dual_cross_attention": (False,),
    "encoder_hid_dim": (None,),
    "num_class_embeds": (None,),
}
"""The U-Net config values that dyme supports. Others need more inputs, or bypass adapters."""


class StableDiffusionText(TextEncoder):
    """Encodes prompts as CLIP's last states, or for SDXL as two CLIPs' penultimate ones, joined."""

    def __init__(self, pipeline: Any, limit: int) -> None:
        self._paired = hasattr(pipeline, "text_encoder_2")
        suffixes = ("", "_2") if self._paired else ("",)
        readers = [TextReader(pipeline, suffix) for suffix in suffixes]
        super().__init__(readers, readers[:1])
        if pipeline.config.get("force_zeros_for_empty_prompt"):
            self.no_negative = Text(self.no_negative.states * 0, self.no_negative.pooled * 0)

    @torch.no_grad()
    def encode(self, prompts: Sequence[str], tokens: int | None = None) -> Text:
        if self._paired:
            both = [read(prompts, tokens, output_hidden_states=True) for read in self.readers]
            return Text(torch.cat([o.hidden_states[-2] for o in both], dim=-1), both[1].text_embeds)
        masked = getattr(self.encoders[0].config, "use_attention_mask", False)
        output = self.readers[0](prompts, tokens, masked)
        return Text(output.last_hidden_state, output.pooler_output)


class StableDiffusion(ModelFamily):
    """A U-Net that reads CLIP's token states by cross-attention."""

    half = "float16"
    deep_features = UNetFeatures()
    text_class = StableDiffusionText

    def __init__(self, pipeline: Any, facts: ModelFacts) -> None:
        super().__init__(pipeline, facts)
        unet, vae, self._config = pipeline.unet, pipeline.vae, pipeline.unet.config
        xl = unet.config.addition_embed_type == "text_time"
        if xl and self.dtype == torch.float16 and vae.config.force_upcast:
            nn.Module.float(vae)  # SDXL's overflows in float16
        unet.to(memory_format=torch.channels_last)
        self.reads_mask = unet.config.in_channels > vae.config.latent_channels
        self._blank_contexts = lru_cache(8)(self._blank_context)
        self.decode = Decoder(pipeline, speedups.faster_vae(vae), unscales=xl)

        blocks = [key.removesuffix(".processor") for key in unet.attn_processors]
        self.cross_attention = [b for b in blocks if unet.get_submodule(b).is_cross_attention]
        self.text_layers = self.cross_attention_layers("kv")
        self.pooled_layer = "add_embedding.linear_1" if xl else None
        paths = [f"{block}.{name}" for block in blocks for name in PROJECTIONS.values()]
        self.layers = {p: unet.get_submodule(p) for p in (*paths, self.pooled_layer) if p}

    @classmethod
    def facts_of(cls, pipeline: Any) -> dict[str, Any]:
        unet, vae, scale = pipeline.unet, pipeline.vae, pipeline.vae_scale_factor
        for name, kind in {"unet": UNet2DConditionModel, "vae": AutoencoderKL}.items():
            if not isinstance(part := getattr(pipeline, name), kind):
                raise ValueError(f"its {name} is a {type(part).__name__}.")
        if pipeline.text_encoder is None:
            raise ValueError("it has no first text encoder, as a refiner has none.")
        if unet.config.in_channels not in (latent := vae.config.latent_channels, 2 * latent + 1):
            raise ValueError("its U-Net reads more than latents, and is not one for inpainting.")
        for option, allowed in UNET_OPTIONS.items():
            if (value := unet.config[option]) not in allowed:
                raise ValueError(f"unet/config.json has {option} {value!r}, which dyme cannot run.")
        size = unet.config.sample_size
        height, width = (size, size) if isinstance(size, int) else size
        return {
            "width": width * scale,
            "height": height * scale,
            "size_step": max(8, scale),
            "token_limit": pipeline.tokenizer.model_max_length,
            "embeds_guidance": unet.config.time_cond_proj_dim is not None,
            "strengths": (0.3, 0.9999) if unet.config.addition_embed_type else (0.8, 1.0),
        }

    def bind(
        self, rows: RowBatch, owners: Sequence[int] = (), seen: dict[str, Tensor] | None = None
    ) -> Conditioning:
        layers = rows.layers(self.layers)
        if seen is not None:
            queries = zip(self.cross_attention, self.cross_attention_layers("q"), strict=True)
            for block, path in queries:
                layer = layers.get(path, self.layers[path])
                layers[path] = Observed(layer, partial(seen.__setitem__, block))
        # SDXL's rows differ from the start, and so may those with a style LoRA.
        if owners and not self.pooled_layer and not rows.styles:
            layers |= speedups.shared_start(self.denoiser, owners, layers)
        return Conditioning(rows, with_layers(self.denoiser, layers))

    def predict(self, latents: Tensor, times: Tensor, conditioning: Conditioning) -> Tensor:
        rows, extras = conditioning.rows, {}
        if self.pooled_layer:
            height, width = (side * self.decode.scale for side in latents.shape[2:])
            sides = (height, width, 0, 0, height, width)  # the original, the crop and the target
            # Filled on the device: a CUDA graph cannot copy from the host.
            frames = torch.stack([torch.full_like(rows.guidance, side) for side in sides], dim=1)
            extras["added_cond_kwargs"] = {"text_embeds": rows.text.pooled, "time_ids": frames}
        if width := self._config.time_cond_proj_dim:
            embedded = get_timestep_embedding(1000 * (rows.guidance - 1), width)
            extras["timestep_cond"] = embedded.to(self.dtype)
        inputs = self.with_blank_context(latents).to(self.dtype), times, rows.text.states
        return conditioning.denoiser(*inputs, **extras, return_dict=False)[0].float().contiguous()

    def with_blank_context(self, latents: Tensor) -> Tensor:
        if latents.shape[1] == self._config.in_channels:
            return latents
        context = self._blank_contexts(*latents.shape[2:]).expand(len(latents), -1, -1, -1)
        return torch.cat([latents, context], dim=1)

    def times(self, depths: Tensor) -> Tensor:
        return ((len(self._signal_power) - 1) * (1 - depths)).long().to(self.device)

    def mix(self, times: Tensor) -> tuple[Tensor, Tensor]:
        power = self._signal_power[times].view(-1, 1, 1, 1)
        return power.sqrt(), (1 - power).sqrt()

    def velocity(self, output: Tensor, latents: Tensor, times: Tensor) -> Tensor:
        signal, noise = self.mix(times)
        match self.schedulers.own.config.prediction_type:
            case "epsilon":
                return (output - noise * latents) / signal
            case "sample":
                return (signal * latents - output) / noise
        return output

    def _blank_context(self, height: int, width: int) -> Tensor:
        """An inpainting U-Net's extra channels when there is no picture: a full mask over grey."""
        pixels = torch.zeros(1, 3, height * self.decode.scale, width * self.decode.scale)
        blank = self.decode.scaled(self.decode.posterior(pixels).mode())
        return torch.cat([torch.ones_like(blank[:, :1]), blank], dim=1)

    @cached_property
    def _signal_power(self) -> Tensor:
        if not hasattr(own := self.schedulers.own, "alphas_cumprod"):
            raise DymeError(
                f"{type(own).__name__} has no table of noise levels, which training by gradient "
                "needs. Give --recipe instant."
            )
        return own.alphas_cumprod.to(self.device)
