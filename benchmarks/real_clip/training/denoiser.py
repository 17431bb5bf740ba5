"""The U-Net, which learns from text states that the frozen tower has encoded once."""

import random
from pathlib import Path

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.real_clip.assemble import TOKENS, text_tower, tokenizer
from benchmarks.real_clip.catalogue import characters, ordinary_things, subjects
from benchmarks.real_clip.training.autoencoder import BACKDROPS, cell_latents
from benchmarks.real_clip.training.captions import LARGEST_CAST, Caption, Captions
from benchmarks.small_models.autoencoder import CHANNELS
from benchmarks.small_models.denoiser import ddim_schedule, denoising_loss, small_unet, tap_features
from benchmarks.small_models.folders import save_pipeline
from benchmarks.small_models.loop import fit
from benchmarks.small_models.sprites import EMPTY, lay_out
from dyme.concepts.nouns import common_nouns
from dyme.demo.catalogue import CatalogueEntry
from dyme.detection.encoder import Encoder

DEFAULTS = {"steps": 12, "guidance_scale": 3.0}
CAPTIONS = 14_000
WIDTHS = (32, 96)
GRIDS = (*[(2, 2)] * 17, (4, 4), (2, 6), (3, 2))
CELLS_IN_A_BATCH = 192
UNCAPTIONED = 0.08
"""The share of pictures that are shown with an empty caption, for CFG."""


def nearest_things() -> dict[str, CatalogueEntry]:
    """For each noun that is not in the catalogue, the ordinary thing that CLIP puts nearest."""
    own = " ".join(f"{c.name} {c.second_name}" for c in characters()).lower().split()
    nouns, things = [noun for noun in common_nouns() if noun not in own], ordinary_things()
    words = [*nouns, *(thing.name for thing in things)]
    embedded = Encoder("ViT-B-32-quickgelu:openai", torch.device("cpu")).captions(
        [f"a {word}" for word in words]
    )
    centred = functional.normalize(embedded - embedded.mean(0))
    nearest = (centred[: len(nouns)] @ centred[len(nouns) :].T).argmax(1).tolist()
    return {noun: things[at] for noun, at in zip(nouns, nearest, strict=True)}


@torch.no_grad()
def encoded_captions(file: Path) -> tuple[list[Caption], Tensor]:
    """Captions, of which the first is empty, and their states [caption, token, width]."""
    if not file.exists():
        stream, tower = Captions(1, nearest_things()), text_tower()
        captions = [Caption("", ()), *(stream.caption() for _ in range(CAPTIONS))]
        options = {"padding": "max_length", "truncation": True, "return_tensors": "pt"}
        ids = tokenizer()([caption.text for caption in captions], **options).input_ids
        states = torch.cat([tower(part).last_hidden_state.half() for part in ids.split(32)])
        torch.save(([(caption.text, caption.cast) for caption in captions], states), file)
    rows, states = torch.load(file)
    assert states.shape[1] == TOKENS
    return [Caption(*row) for row in rows], states


def mentions_of(captions: list[Caption]) -> Tensor:
    """[caption, mention, subject]: the chance that each phrase draws each subject."""
    mentions = torch.zeros(len(captions), LARGEST_CAST, len(subjects()))
    for at, caption in enumerate(captions):
        for place, mention in enumerate(caption.cast):
            mentions[at, place, list(mention)] = 1 / len(mention)
    return mentions


def train(folder: Path, work: Path, steps: int = 4000) -> None:
    captions, states = encoded_captions(work / "captions.pt")
    mentions, mean = mentions_of(captions), states[:1000, 1:].float().mean((0, 1))
    unet = small_unet(
        sample_size=8, channels=CHANNELS, widths=WIDTHS, text_width=states.shape[-1], heads=4
    )
    schedule, cells, rng = ddim_schedule(), cell_latents(), random.Random(3)
    namer, features = nn.Conv2d(WIDTHS[1], cells.shape[1], 2, stride=2), tap_features(unet)

    def layout(caption: Caption, count: int) -> list[int]:
        drawn = [rng.choice(mention) for mention in caption.cast]
        return rng.sample(drawn + [EMPTY] * (count - len(drawn)), count)

    def loss() -> Tensor:
        rows, columns = rng.choice(GRIDS)
        size = CELLS_IN_A_BATCH // (rows * columns)
        chosen = torch.randint(1, len(captions), (size,))
        layouts = torch.tensor([layout(captions[at], rows * columns) for at in chosen])
        layouts = layouts.view(size, rows, columns)
        clean = lay_out(cells, torch.randint(len(BACKDROPS), (size,)), layouts)
        text = states[chosen * (torch.rand(size) > UNCAPTIONED)] - mean
        error = denoising_loss(unet, schedule, clean, text, cells, mentions[chosen])
        naming = functional.cross_entropy(namer(features()), layouts % cells.shape[1])
        return error + 0.02 * naming

    fit(nn.ModuleList([unet, namer]), loss, steps, 4e-3, work / "denoiser.pt")
    fold_in_mean(unet, mean)
    save_pipeline(folder, unet, schedule, DEFAULTS)


@torch.no_grad()
def fold_in_mean(unet: UNet2DConditionModel, mean: Tensor) -> None:
    """Makes a U-Net that was trained on centred states read the tower's own.

    A shift that all keys share leaves the softmax unchanged, and one of the values is a bias.
    """
    for path, attention in unet.named_modules():
        if path.endswith(".attn2"):
            output = attention.to_out[0]
            output.bias -= output.weight @ attention.to_v(mean)
