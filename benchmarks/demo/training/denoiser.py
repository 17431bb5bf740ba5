"""Trains the demo's U-Net, on the frozen text encoder."""

from functools import cache
from itertools import permutations
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPTextModel, CLIPTokenizer

from benchmarks.demo.training.autoencoder import CHANNELS, cell_latents
from benchmarks.demo.training.scenes import Scenes, idle_words
from benchmarks.demo.training.sprites import cut_up, lay_out, piece_together
from benchmarks.demo.training.text_encoder import WIDTH, CaptionTokens
from benchmarks.small_models.autoencoder import PATCH
from benchmarks.small_models.captions import LARGEST_CAST
from benchmarks.small_models.denoiser import ddim_schedule, small_unet, tap_features
from benchmarks.small_models.folders import save_pipeline
from benchmarks.small_models.loop import fit
from benchmarks.small_models.sprites import EMPTY
from dyme.demo.artwork import GRID, SIZE

DEFAULTS = {"steps": 10, "guidance_scale": 3.5}
BATCH = 64


@cache
def seatings() -> Tensor:
    """Every way to give each member of a full cast its own cell: [way, member * cell]."""
    ways = torch.tensor(list(permutations(range(GRID * GRID), LARGEST_CAST)))
    return functional.one_hot(ways).flatten(1).float()


def occupants(noisy: Tensor, power: Tensor, cells: Tensor, layouts: Tensor) -> Tensor:
    """The chance of each subject in each cell, given a picture's cast and its noisy latents.

    As a target this has the same optimum as the one layout that was drawn, and far less variance.
    `cells` is [batch, subject, value], in each picture's look; the result [batch, cell, subject].
    """
    cast = functional.one_hot(layouts.topk(LARGEST_CAST).values % cells.shape[1], cells.shape[1])
    signal, backdrop = power.sqrt().flatten(2), cells[:, [EMPTY]]
    sprites = cast.float() @ cells - backdrop  # [batch, member, value]
    seen = cut_up(noisy).flatten(2) - signal * backdrop  # [batch, cell, value]
    evidence = (sprites @ seen.mT * signal / (1 - signal**2)).flatten(1)
    seats = (evidence @ seatings().T).softmax(1) @ seatings()
    chances = (seats.view(len(cast), LARGEST_CAST, -1).mT @ cast.float())[..., :EMPTY]
    return torch.cat([chances, 1 - chances.sum(-1, keepdim=True)], dim=-1)


def train(folder: Path, steps: int = 5000) -> None:
    tokens = CaptionTokens(CLIPTokenizer.from_pretrained(folder / "tokenizer"))
    encoder = CLIPTextModel.from_pretrained(folder / "text_encoder", dtype=torch.float32)
    schedule = ddim_schedule(beta_end=0.014)
    unet = small_unet(
        sample_size=SIZE // PATCH,
        channels=CHANNELS,
        widths=(48, 112),
        text_width=WIDTH,
        heads=4,
        norm_groups=4,
        time_width=64,
    )
    latents, scenes = cell_latents(), Scenes(3, idle_words())
    namer, features = nn.Conv2d(112, latents.shape[1], 1), tap_features(unet)

    def loss() -> Tensor:
        looks, layouts, batch = scenes.batch(BATCH)
        ids, _labels = tokens([() if scenes.random.random() < 0.1 else s.caption for s in batch])
        with torch.no_grad():
            text = encoder(ids).last_hidden_state
        times = (1000 * torch.rand(BATCH) ** 0.7).long().clamp(max=999)  # layout is the hard part
        power = schedule.alphas_cumprod[times].view(-1, 1, 1, 1)
        signal, spread = power.sqrt(), (1 - power).sqrt()
        clean = lay_out(latents, looks, layouts)
        noisy = signal * clean + spread * torch.randn_like(clean)
        cells = latents[looks].flatten(2)
        chances = occupants(noisy, power, cells, layouts)
        expected = piece_together((chances @ cells).unflatten(2, latents.shape[2:]))
        error = functional.mse_loss(
            unet(noisy, times, text).sample, (signal * noisy - expected) / spread
        )
        return error + 0.05 * functional.cross_entropy(namer(features()).flatten(2), chances.mT)

    fit(nn.ModuleList([unet, namer]), loss, steps, rate=4e-3)
    save_pipeline(folder, unet, schedule, DEFAULTS)
