"""The two-level U-Net of the small models, with its noise schedule and losses."""

from collections.abc import Callable

import torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from torch import Tensor
from torch.nn import functional

from benchmarks.small_models.posterior import expected_latents


def small_unet(
    *,
    sample_size: int,
    channels: int,
    widths: tuple[int, int],
    text_width: int,
    heads: int,
    norm_groups: int = 2,
    time_width: int = 48,
) -> UNet2DConditionModel:
    """A U-Net with two levels, of which only the lower reads the text."""
    return UNet2DConditionModel(
        sample_size=sample_size,
        in_channels=channels,
        out_channels=channels,
        block_out_channels=widths,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=text_width,
        attention_head_dim=heads,
        norm_num_groups=norm_groups,
        time_embedding_dim=time_width,
        use_linear_projection=True,
    )


def tap_features(unet: UNet2DConditionModel) -> Callable[[], Tensor]:
    """Return a function that gives the output of the last attention block in the latest pass.

    A head on it learns to name each cell's subject, so the U-Net reads the text much sooner.
    """
    features: list[Tensor] = []
    block = unet.up_blocks[0].attentions[-1]
    block.register_forward_hook(lambda module, inputs, outputs: features.append(outputs[0]))
    return features.pop


def ddim_schedule(beta_end: float = 0.012) -> DDIMScheduler:
    return DDIMScheduler(
        beta_schedule="scaled_linear",
        beta_start=0.00085,
        beta_end=beta_end,
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )


def denoising_loss(
    unet: UNet2DConditionModel,
    schedule: DDIMScheduler,
    clean: Tensor,
    text: Tensor,
    cells: Tensor,
    mentions: Tensor,
) -> Tensor:
    """The error of the U-Net's velocity, against that of the exact posterior mean."""
    times = (1000 * torch.rand(len(clean)) ** 0.6).long().clamp(max=999)  # layout is the hard part
    power = schedule.alphas_cumprod[times].view(-1, 1, 1, 1)
    noisy = schedule.add_noise(clean, torch.randn_like(clean), times)
    expected = expected_latents(noisy, power, cells, mentions)
    velocity = (power.sqrt() * noisy - expected) / (1 - power).sqrt()
    return functional.mse_loss(unet(noisy, times, text).sample, velocity)
