"""The judge: an open_clip model that learns as CLIP did, to match pictures with their captions."""

from pathlib import Path

import open_clip
import torch
from torch import Tensor
from torchvision.transforms import v2

from benchmarks.lookalikes.catalogue import subjects
from benchmarks.lookalikes.training.scenes import Scenes
from benchmarks.lookalikes.training.sprites import cell_pixels
from benchmarks.small_models.folders import save_judge, write_tokenizer
from benchmarks.small_models.loop import fit
from benchmarks.small_models.sprites import lay_out

SIZE, TOKENS, MERGES = 64, 32, 4000
GRIDS = {(1, 1): 5, (2, 2): 13, (3, 3): 26, (4, 4): 4}
"""How many pictures of each shape a batch holds."""
COUNTS = (3, 40, 30, 17, 10)
RIVALS = (5, 6, 8, 12, 28)
"""How many subjects a batch may draw on. Few give the hard negatives of CLIP's huge batches."""


def train(folder: Path, checkpoint: Path, steps: int = 3500) -> None:
    tokenizer = write_tokenizer(folder, TOKENS, MERGES)
    config = {
        "embed_dim": 64,
        "vision_cfg": {"image_size": SIZE, "layers": [1, 1, 1, 1], "width": 12, "head_width": 32},
        "text_cfg": {"width": 64, "layers": 2, "heads": 2, "mlp_ratio": 2}
        | {"context_length": TOKENS, "vocab_size": len(tokenizer)}
        | {"hf_tokenizer_name": "dyme-lookalikes-judge"},
    }
    clip, contrastive = open_clip.CLIP(**config), open_clip.ClipLoss()
    cells, scenes = cell_pixels(), Scenes(3, tokenizer)
    crop = v2.RandomResizedCrop(SIZE, scale=(0.7, 1.0), ratio=(0.9, 1.1))

    def loss() -> Tensor:
        scenes.subjects = scenes.random.sample(subjects(), scenes.random.choice(RIVALS))
        batches = [scenes.batch(size, *grid, COUNTS) for grid, size in GRIDS.items()]
        whole = [picture for b in batches for picture in lay_out(cells, b.backdrops, b.layouts)]
        pictures = torch.stack([crop(picture) for picture in whole])
        pictures += 0.04 * (torch.randn(len(whole), 3, 1, 1) + torch.randn_like(pictures))
        pictures = pictures.contiguous(memory_format=torch.channels_last)
        return contrastive(*clip(pictures, torch.cat([batch.ids for batch in batches])))

    fit(clip, loss, steps, 3e-3, checkpoint)
    save_judge(folder, clip, config, resize_mode="shortest")
