"""Whether a single file's U-Net predicts noise or velocity, which its shapes do not show."""

from collections.abc import Collection, Mapping
from typing import Any

import torch
from diffusers import DDIMScheduler
from torch.nn import functional

MIN_NOISE_SIMILARITY = 0.7
"""The cosine between input and output at the last timestep that marks a noise predictor.

An ideal one gives 1. The demo and look-alike models, which predict velocity, give 0.28 and 0.25.
"""


@torch.no_grad()
def predicts_noise(unet: Any) -> bool:
    """Given pure noise, a noise predictor returns it, and a velocity predictor a mean picture."""
    noise = torch.randn(
        1, unet.config.in_channels, 8, 8, generator=torch.Generator().manual_seed(0)
    )
    text = torch.zeros(1, 2, unet.config.cross_attention_dim, dtype=unet.dtype)
    output = unet(noise.to(unet.dtype), 999, text).sample.float()
    similarity = functional.cosine_similarity(output.flatten(), noise.flatten(), dim=0)
    return bool(similarity > MIN_NOISE_SIMILARITY)


def apply_markers(pipeline: Any, keys: Collection[str], metadata: Mapping[str, str]) -> None:
    """Give the scheduler the v-prediction and zero terminal SNR that a file declares."""
    scheduler, changes = pipeline.scheduler, dict[str, Any]()
    if "v_pred" in keys or metadata.get("modelspec.prediction_type") == "v":
        changes["prediction_type"] = "v_prediction"
    if "ztsnr" in keys:
        changes |= {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    if changes:
        kind = type(scheduler) if changes.keys() <= scheduler.config.keys() else DDIMScheduler
        pipeline.scheduler = kind.from_config(scheduler.config, **changes)
