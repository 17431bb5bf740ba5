"""Squares of a picture as features, by DINOv2 or another vision transformer."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import normalize, to_tensor
from transformers import AutoImageProcessor, AutoModel

from dyme.errors import MatcherUnavailable

BATCH = 32


class Features(NamedTuple):
    """What the encoder makes of one square."""

    whole: Tensor  # [embedding], a unit vector: the class token
    patches: Tensor  # [patch, embedding], unit vectors, row by row
    attention: Tensor  # [patch], the class token's, in the last layer
    colours: Tensor  # [patch, 3], each channel's share of the light, which shade does not change


class ImageEncoder:
    """A transformers model with a class token, on a device."""

    def __init__(self, source: str, device: torch.device) -> None:
        folder, self._device = Path(source).expanduser(), device
        place = str(folder) if folder.is_dir() else source
        try:
            network = AutoModel.from_pretrained(place, attn_implementation="eager")
            self._network = network.to(device, torch.float32).eval()
            processor = AutoImageProcessor.from_pretrained(place)
            self._statistics = processor.image_mean, processor.image_std
            self([Image.new("RGB", (1, 1))], 2)
        except Exception as error:  # transformers and the hub raise a dozen kinds
            raise MatcherUnavailable(source, error) from error

    @torch.no_grad()
    def __call__(self, squares: Sequence[Image.Image], side: int) -> list[Features]:
        """Encode each square as `side` by `side` patches."""
        size, found = (side * self._network.config.patch_size,) * 2, list[Features]()
        for start in range(0, len(squares), BATCH):
            resized = (square.resize(size) for square in squares[start : start + BATCH])
            pixels = torch.stack([*map(to_tensor, resized)]).to(self._device)
            output = self._network(normalize(pixels, *self._statistics), output_attentions=True)
            tokens = F.normalize(output.last_hidden_state, dim=-1).cpu()
            attention = output.attentions[-1][:, :, 0, -side * side :].mean(1).cpu()
            light = F.adaptive_avg_pool2d(pixels, side).flatten(2).mT.cpu() + 0.05
            colours = light / light.sum(-1, keepdim=True)
            found += map(Features, tokens[:, 0], tokens[:, -side * side :], attention, colours)
        return found
