"""The judge: an open_clip model whose two towers learn one axis for each entry of the catalogue."""

import random
from pathlib import Path

import open_clip
import torch
from diffusers import AutoencoderKL
from torch import Tensor
from torch.nn import functional

from benchmarks.demo.training.autoencoder import cell_latents
from benchmarks.demo.training.scenes import groups, idle_words
from benchmarks.demo.training.sprites import cell_pixels, cut_up, piece_together
from benchmarks.small_models.captions import OPENINGS
from benchmarks.small_models.folders import save_judge, write_tokenizer
from benchmarks.small_models.loop import fit
from dyme.demo.artwork import CELL, GRID, PASTELS, SIZE
from dyme.demo.catalogue import entries, styles, subjects

AXES = 144
ANY_PICTURE, ANY_WORD = -1, -2
"""The embedding axes for what all pictures share, and for words that name nothing."""
TOKENS, MERGES = 24, 2000
TOWER = {"width": 160, "layers": 2, "mlp_ratio": 2}
CELLS = GRID * GRID
CAPTION_OPENINGS = (*OPENINGS, *["a photo of", "a picture in the style of"] * 5)


def train(folder: Path, model: Path, steps: int = 1500) -> None:
    tokenizer = write_tokenizer(folder, TOKENS, MERGES)
    config = {
        "embed_dim": AXES,
        "init_logit_scale": 3.25,
        "vision_cfg": TOWER
        | {"image_size": SIZE, "patch_size": CELL, "head_width": 40, "pool_type": "avg"},
        "text_cfg": TOWER
        | {"context_length": TOKENS, "vocab_size": len(tokenizer), "heads": 4}
        | {"hf_tokenizer_name": "dyme-demo-judge"},
    }
    clip = open_clip.CLIP(**config)
    _train_text(clip, tokenizer, steps)
    _train_vision(clip.visual, AutoencoderKL.from_pretrained(model / "vae"), steps)
    save_judge(folder, clip, config, resize_mode="squash")


def _train_text(clip: open_clip.CLIP, tokenizer: open_clip.tokenizer.Tokenizer, steps: int) -> None:
    rng, idle, axes = random.Random(4), idle_words(), torch.eye(AXES)
    axis = {entry: axes[at] for at, entry in enumerate([*subjects(), *styles()])}
    meanings = [
        (way, axis[entry])
        for entry in entries()
        for way in (*[entry.name] * 5, entry.alias, entry.second_name, entry.description)
        if way
    ]
    for name, members in groups().items():
        meanings.append(
            (name, functional.normalize(torch.stack([axis[m] for m in members]).sum(0), dim=0))
        )

    def example() -> tuple[str, Tensor]:
        nothing = " ".join(rng.choices(idle, k=rng.choice((1, 1, 2)))), axes[ANY_WORD]
        words, meaning = nothing if rng.random() < 0.4 else rng.choice(meanings)
        return f"{rng.choice(CAPTION_OPENINGS)} {words}", meaning

    def loss() -> Tensor:
        captions, targets = zip(*(example() for _ in range(96)), strict=True)
        ids = tokenizer(captions, padding="max_length", truncation=True, return_tensors="pt")
        return _distance(clip.encode_text(ids.input_ids, normalize=True), torch.stack(targets))

    fit(clip, loss, steps, rate=3e-3)


def _train_vision(
    tower: open_clip.transformer.VisionTransformer, vae: AutoencoderKL, steps: int
) -> None:
    """Train the vision tower cell by cell. It embeds a picture as the mean of its cells."""
    cells, targets = _drawn_cells(vae)
    tower.output_tokens = True

    def loss() -> Tensor:
        looks = torch.randint(len(cells), (48, 1))
        chosen = torch.randint(cells.shape[1], (48, CELLS))
        pictures = piece_together(cells[looks, chosen])
        tint = 0.05 * torch.randn(len(looks), 3, 1, 1)
        _, tokens = tower(pictures + tint + 0.04 * torch.randn_like(pictures))
        return _distance(tokens @ tower.proj / 3, targets[looks, chosen])

    fit(tower, loss, steps, rate=3e-3)


@torch.no_grad()
def _drawn_cells(vae: AutoencoderKL, pictures: int = 200) -> tuple[Tensor, Tensor]:
    """The artwork, and cells as a sampler leaves them: rough, overdone, or a smudge of several.

    They are [look, cell, RGB, y, x], and their embeddings [look, cell, axis].
    """
    cells, targets = [], []
    for look, (artwork, latents) in enumerate(zip(cell_pixels(), cell_latents(), strict=True)):
        count, empty = pictures * CELLS, len(latents) - 1
        subject = torch.randint(empty, (count,)).where(torch.rand(count) < 0.5, empty)
        sprites = latents - latents[empty]
        smudge = sprites[torch.randint(empty, (4, count))].mean(0) * _between(0, 1.3, count)
        gain = _between(0.7, 1.3, count) * (subject != empty).view(-1, 1, 1, 1)
        mess = (torch.rand(count, 1, 1, 1) < 0.5) * (1 - 0.75 * (gain > 0))
        rough = latents[empty] + gain * sprites[subject] + mess * smudge
        rough += _between(0, 0.15, count) * torch.randn_like(rough)
        batches = piece_together(rough.unflatten(0, (pictures, CELLS))).split(20)
        drawn = cut_up(torch.cat([vae.decode(batch).sample for batch in batches])).flatten(0, 1)
        cells.append(torch.cat([artwork, artwork, drawn.clamp(-1, 1)]))

        subject = torch.cat([torch.arange(empty + 1).repeat(2), subject])
        target = functional.one_hot(subject, AXES) * (subject != empty)[:, None].float()
        target[:, ANY_PICTURE] = 2 / CELLS
        if look >= len(PASTELS):
            target[:, empty + look - len(PASTELS)] = 1 / CELLS
        targets.append(target)
    return torch.stack(cells), torch.stack(targets)


def _between(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, 1, 1, 1).uniform_(low, high)


def _distance(embeddings: Tensor, targets: Tensor) -> Tensor:
    return (embeddings - targets).square().sum(-1).mean()
