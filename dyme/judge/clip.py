"""Images and captions as unit vectors, by any open_clip model."""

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
PACKED_TOKENS = 640
"""The most tokens in one pass of a causal text tower. Attention's cost grows with their square."""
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
        self.pixels: int = self.prepare(Image.new("RGB", (1, 1))).shape[-1]
        """The side of the square that the image encoder reads."""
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
        network = self.network
        pools_at_end = getattr(network, "text_pool_type", "") == "argmax"
        if not pools_at_end or network.attn_mask is None or network.text_projection is None:
            return torch.cat([network.encode_text(part, True) for part in ids.split(BATCH)])
        lengths, order = (ids.argmax(1) + 1).sort(stable=True)
        sizes, counts = (each.tolist() for each in lengths.unique_consecutive(return_counts=True))
        parts = (
            part[:, :size]
            for size, alike in zip(sizes, ids[order].split(counts), strict=True)
            for part in alike.split(PACKED_TOKENS // size or 1)
        )
        return torch.cat([*map(self._packed, parts)])[order.argsort()]

    def _packed(self, ids: Tensor) -> Tensor:
        """Embeds unpadded captions of one length, as one sequence that has their start only once.

        In a causal tower, "a photo of the" has the same states in every caption, and is most of it.
        """
        network, (count, length) = self.network, ids.shape
        shared = int((ids == ids[0]).all(0)[:-1].cumprod(0).sum())
        places = torch.arange(length, device=self.device).expand_as(ids)
        owners = torch.arange(count, device=self.device)[:, None].expand_as(ids)
        ids, places, owners = (
            torch.cat([each[0, :shared], each[:, shared:].flatten()])
            for each in (ids, places, owners)
        )
        visible = (places <= places[:, None]) & ((places < shared) | (owners == owners[:, None]))
        states = network.token_embedding(ids) + network.positional_embedding[places]
        states = network.transformer(states[None], attn_mask=visible.to(states).log())[0]
        ends, project = network.ln_final(states[places == length - 1]), network.text_projection
        projected = project(ends) if callable(project) else ends @ project
        return torch.nn.functional.normalize(projected)
