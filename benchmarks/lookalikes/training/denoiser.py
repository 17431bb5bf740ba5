"""The U-Net and the text encoder, which learn together from the denoising loss alone."""

from pathlib import Path

from torch import Tensor, nn
from transformers import CLIPTextConfig, CLIPTextModel

from benchmarks.lookalikes.training.autoencoder import cell_latents
from benchmarks.lookalikes.training.scenes import Scenes
from benchmarks.small_models.autoencoder import CHANNELS
from benchmarks.small_models.denoiser import ddim_schedule, denoising_loss, small_unet
from benchmarks.small_models.folders import save_pipeline, write_tokenizer
from benchmarks.small_models.loop import fit
from benchmarks.small_models.sprites import lay_out

DEFAULTS = {"steps": 12, "guidance_scale": 3.0}
WIDTH, TOKENS = 64, 40
GRIDS = (*[(3, 3)] * 18, (6, 6), (6, 6), (3, 9), (9, 3), (2, 6), (4, 5))
CELLS_IN_A_BATCH = 432
COUNTS = (4, 20, 22, 20, 17, 17)


def networks() -> nn.ModuleList:
    unet = small_unet(sample_size=6, channels=CHANNELS, widths=(32, 80), text_width=WIDTH, heads=5)
    config = CLIPTextConfig(
        hidden_size=WIDTH,
        intermediate_size=2 * WIDTH,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=TOKENS,
    )
    return nn.ModuleList([unet, CLIPTextModel(config)])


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
