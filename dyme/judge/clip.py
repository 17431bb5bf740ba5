"""Images and captions as unit vectors, by any open_clip model."""

import copy
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import open_clip
import torch
from PIL import Image
from torch import Tensor

from dyme.judge.hit import Box
from dyme.models.fingerprint import fingerprint
from dyme_adapters.errors import DymeError

BATCH = 128
AMPLE = 768
"""Pixels along a tile's side: more than any encoder reads. Larger tiles are reduced first."""


class Views(NamedTuple):
    """Parts of one picture, as the judge sees them."""

    boxes: Sequence[Box]
    embeddings: Tensor  # [box, embedding]

    @classmethod
    def unplaced(cls, embeddings: Tensor) -> "Views":
        """Those of a picture that was not kept."""
        return cls([Box(0, 0, 0, 0)] * len(embeddings), embeddings)


class BadJudge(DymeError):
    def __init__(self, source: str, cause: object) -> None:
        super().__init__(
            f'The judge "{source}" cannot be loaded: {cause}\n'
            "Give an open_clip model as NAME:WEIGHTS, hf-hub:ID or a folder, or give none."
        )


class Clip:
    """An open_clip model on a device."""

    def __init__(self, source: str, device: torch.device) -> None:
        if (folder := Path(source).expanduser()).is_dir():
            name, weights = f"local-dir:{folder}", ""
        elif source.startswith(("hf-hub:", "local-dir:")):
            name, weights = source, ""
        else:
            name, _, weights = source.partition(":")
        try:
            # Unlike its siblings, this loader refuses to fall back on random weights.
            self.network, self.prepare = open_clip.create_model_from_pretrained(
                name, weights or None, device=device
            )
            self.tokenize = open_clip.get_tokenizer(name)
        except Exception as error:  # open_clip and the hub raise a dozen kinds
            raise BadJudge(source, error) from error
        self.network.eval()
        self.device = device
        self.fingerprint = fingerprint([self.network])
        self.scale = self.network.logit_scale.exp().item()
        self._lock = threading.Lock()

    @torch.no_grad()
    def images(self, images: Sequence[Image.Image]) -> Tensor:
        pixels = torch.stack([self.prepare(image) for image in images]).to(self.device)
        return torch.cat([self.network.encode_image(part, True) for part in pixels.split(BATCH)])

    def crops(self, image: Image.Image, boxes: Sequence[Box]) -> Tensor:
        """[box, embedding]. The picture's edge is carried on under a box that overhangs it."""
        if (factor := min(box.right - box.left for box in boxes) // AMPLE) > 1:
            image = image.convert("RGB").reduce(factor)
            boxes = [Box(*(edge // factor for edge in box)) for box in boxes]
        right = max(image.width, *(box.right for box in boxes)) - image.width
        below = max(image.height, *(box.bottom for box in boxes)) - image.height
        whole = Image.fromarray(
            np.pad(np.asarray(image.convert("RGB")), ((0, below), (0, right), (0, 0)), "edge")
        )
        parts = (boxes[at : at + BATCH] for at in range(0, len(boxes), BATCH))
        return torch.cat([self.images([*map(whole.crop, part)]) for part in parts])

    @torch.no_grad()
    def captions(self, captions: Sequence[str]) -> Tensor:
        with self._lock:
            ids = self.tokenize(list(captions)).to(self.device)
        return torch.cat([self._encoded(part) for part in ids.split(BATCH)])

    def _encoded(self, ids: Tensor) -> Tensor:
        """A causal tower that pools at the end token reads nothing past it, so that is cut off.

        A name fills about a tenth of CLIP's 77 places.
        """
        network = self.network
        if getattr(network, "text_pool_type", "") == "argmax" and network.attn_mask is not None:
            length, network = int(ids.argmax(1).max()) + 1, copy.copy(network)
            positions, mask = network.positional_embedding, network.attn_mask
            network._parameters = network._parameters | {"positional_embedding": positions[:length]}
            network._buffers = network._buffers | {"attn_mask": mask[:length, :length]}
            ids = ids[:, :length]
        return network.encode_text(ids, True)
