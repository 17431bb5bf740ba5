"""The U-Net, and the files that make the folder a diffusers pipeline."""

import json
from functools import cache
from itertools import permutations
from pathlib import Path

import torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPTextModel, CLIPTokenizer

from dyme.demo.artwork import GRID, SIZE
from dyme_training.demo.autoencoder import CHANNELS, PATCH, cell_latents
from dyme_training.demo.loop import fit
from dyme_training.demo.scenes import EMPTY, LARGEST_CAST, Scenes
from dyme_training.demo.sprites import cut_up, lay_out, piece_together
from dyme_training.demo.text_encoder import WIDTH, CaptionTokens
from dyme_training.demo.vocabulary import idle_words

INDEX = {
    "_class_name": "StableDiffusionPipeline",
    "scheduler": ["diffusers", "DDIMScheduler"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
    "unet": ["diffusers", "UNet2DConditionModel"],
    "vae": ["diffusers", "AutoencoderKL"],
    "feature_extractor": [None, None],
    "safety_checker": [None, None],
    "requires_safety_checker": False,
}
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
    schedule = DDIMScheduler(
        beta_schedule="scaled_linear",
        beta_start=0.00085,
        beta_end=0.014,
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )
    unet = UNet2DConditionModel(
        sample_size=SIZE // PATCH,
        in_channels=CHANNELS,
        out_channels=CHANNELS,
        block_out_channels=(48, 112),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=WIDTH,
        attention_head_dim=4,
        norm_num_groups=4,
        use_linear_projection=True,
        time_embedding_dim=64,
    )
    latents, scenes = cell_latents(), Scenes(3, idle_words())
    # Made to name each cell's subject as well, the U-Net starts to read the text much sooner.
    namer, features = nn.Conv2d(112, latents.shape[1], 1), []
    unet.up_blocks[0].attentions[-1].register_forward_hook(
        lambda *call: features.append(call[2][0])
    )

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
        return error + 0.05 * functional.cross_entropy(namer(features.pop()).flatten(2), chances.mT)

    fit(nn.ModuleList([unet, namer]), loss, steps, rate=4e-3)
    save_pipeline(folder, unet, schedule, DEFAULTS)


def save_pipeline(
    folder: Path, unet: UNet2DConditionModel, schedule: DDIMScheduler, defaults: dict[str, float]
) -> None:
    unet.half().save_pretrained(folder / "unet")
    schedule.save_pretrained(folder / "scheduler")
    (folder / "model_index.json").write_text(json.dumps(INDEX, indent=2) + "\n")
    (folder / "dyme.json").write_text(json.dumps(defaults, indent=2) + "\n")
