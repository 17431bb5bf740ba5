"""The U-Net and the text encoder, which learn together from the denoising loss alone."""

from pathlib import Path

import torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPTextConfig, CLIPTextModel

from benchmarks.lookalikes.training.autoencoder import CHANNELS, cell_latents
from benchmarks.lookalikes.training.posterior import expected_latents
from benchmarks.lookalikes.training.scenes import Scenes
from benchmarks.lookalikes.training.sprites import lay_out
from dyme_training.demo.denoiser import save_pipeline
from dyme_training.demo.loop import fit
from dyme_training.demo.vocabulary import write_tokenizer

DEFAULTS = {"steps": 12, "guidance_scale": 3.0}
WIDTH, TOKENS = 64, 40
GRIDS = (*[(3, 3)] * 18, (6, 6), (6, 6), (3, 9), (9, 3), (2, 6), (4, 5))
CELLS_IN_A_BATCH = 432
COUNTS = (4, 20, 22, 20, 17, 17)


def networks() -> nn.ModuleList:
    unet = UNet2DConditionModel(
        sample_size=6,
        in_channels=CHANNELS,
        out_channels=CHANNELS,
        block_out_channels=(32, 80),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=WIDTH,
        attention_head_dim=5,
        norm_num_groups=2,
        time_embedding_dim=48,
        use_linear_projection=True,
    )
    config = CLIPTextConfig(
        hidden_size=WIDTH,
        intermediate_size=2 * WIDTH,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=TOKENS,
    )
    return nn.ModuleList([unet, CLIPTextModel(config)])


def ddim_schedule() -> DDIMScheduler:
    return DDIMScheduler(
        beta_schedule="scaled_linear",
        beta_start=0.00085,
        beta_end=0.012,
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


def train(folder: Path, checkpoint: Path, steps: int = 5500) -> None:
    unet, encoder = both = networks()
    schedule = ddim_schedule()
    cells, scenes = cell_latents(), Scenes(1, write_tokenizer(folder / "tokenizer", TOKENS))

    def loss() -> Tensor:
        rows, columns = scenes.random.choice(GRIDS)
        size = CELLS_IN_A_BATCH // (rows * columns)
        batch = scenes.batch(size, rows, columns, COUNTS, uncaptioned=0.08)
        clean = lay_out(cells, batch.backdrops, batch.layouts)
        text = encoder(batch.ids).last_hidden_state
        return denoising_loss(unet, schedule, clean, text, cells, batch.mentions)

    fit(both, loss, steps, 4e-3, checkpoint)
    encoder.half().save_pretrained(folder / "text_encoder")
    save_pipeline(folder, unet, schedule, DEFAULTS)
