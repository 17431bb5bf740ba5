"""Configs and a tokenizer for SD 2's single files, whose hub repositories have been removed."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from diffusers import EulerDiscreteScheduler, PNDMScheduler
from torch.nn import functional
from transformers import CLIPTokenizer

from dyme import demo

CONFIGS = Path(__file__).with_name("sd2_configs")
"""The folder of configs for SD 2's 768-pixel v-prediction model, without default values."""
CHANNELS = {"v2": 4, "inpainting_v2": 9}
"""The U-Net's input channels, by diffusers' name for the layout of a file's keys."""
TURBO_KEY = "conditioner.embedders.0.model.token_embedding.weight"
"""A key that tells SD-Turbo's file from other SD 2 files, which use another prefix."""
MIN_NOISE_SIMILARITY = 0.7
"""The cosine between input and output at the last timestep that marks a noise predictor.

An ideal one gives 1. The demo and look-alike models, which predict velocity, give 0.28 and 0.25.
"""


def tokenizer() -> Any:
    """Build SD 2's tokenizer from the demo model's copy of CLIP's vocabulary."""
    folder = demo.MODEL / "tokenizer"
    return CLIPTokenizer.from_pretrained(folder, model_max_length=77, pad_token="!")


def set_variant(pipeline: Any, keys: Collection[str]) -> None:
    """Set the pipeline to epsilon and 512 pixels if it is the base, inpainting or Turbo model."""
    unet, turbo = pipeline.unet, TURBO_KEY in keys
    if turbo or unet.config.in_channels == CHANNELS["inpainting_v2"] or predicts_noise(unet):
        unet.register_to_config(sample_size=64)
        kind = EulerDiscreteScheduler if turbo else PNDMScheduler
        pipeline.scheduler = kind.from_config(
            pipeline.scheduler.config,
            prediction_type="epsilon",
            timestep_spacing="trailing" if turbo else "leading",
        )


@torch.no_grad()
def predicts_noise(unet: Any) -> bool:
    """Whether a U-Net predicts epsilon, and not v: given pure noise, it returns that noise."""
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(1, unet.config.in_channels, 8, 8, generator=generator)
    text = torch.zeros(1, 2, unet.config.cross_attention_dim, dtype=unet.dtype)
    output = unet(noise.to(unet.dtype), 999, text).sample.float()
    similarity = functional.cosine_similarity(output.flatten(), noise.flatten(), dim=0)
    return bool(similarity > MIN_NOISE_SIMILARITY)
