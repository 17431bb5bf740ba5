"""Configs and a tokenizer for SD 2's single files, whose hub repositories have been removed."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from diffusers import EulerDiscreteScheduler, PNDMScheduler
from transformers import CLIPTokenizer

from dyme import demo
from dyme.models.formats.prediction import predicts_noise

CONFIGS = Path(__file__).with_name("sd2_configs")
"""Configs of the 768-pixel v-prediction model. Each omits its class's default values."""
CHANNELS = {"v2": 4, "inpainting_v2": 9}
"""The U-Net's input channels, by diffusers' name for the layout of a file's keys."""
TURBO_KEY = "conditioner.embedders.0.model.token_embedding.weight"
"""Among SD 2's files, only SD-Turbo's keeps its text encoder under this prefix."""


def tokenizer() -> Any:
    """CLIP's vocabulary, which the demo model has, padded as OpenCLIP pads it."""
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
