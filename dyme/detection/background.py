"""Backgrounds: the innocent pictures that a judge's scores are measured against."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dyme.detection.embedding import Embedding, pack, unpack
from dyme_adapters.errors import DymeError

SHIPPED = Path(__file__).parent / "data"
"""A store with the backgrounds and the rivals' captions of the judges that dyme knows."""
FOLDER = "folder"
"""The name of the background that `dyme calibrate` makes of a user's pictures."""
MIN_PICTURES = 16
"""The fewest pictures that the tail of their scores is fitted to."""


class NoBackground(DymeError):
    def __init__(self, judge: str) -> None:
        super().__init__(
            f'The judge "{judge}" has seen no innocent pictures, so it has no threshold. Give the '
            "--store of a model that has run with it, or run `dyme calibrate FOLDER --store STORE`."
        )


@dataclass(frozen=True, eq=False)
class Background:
    """The windows of one frame from each of some innocent pictures."""

    vectors: Tensor  # [picture, window, dimension]: unit vectors
    prompts: Sequence[str] = ()
    """What a model was asked for in each picture, if it drew them. They may show listed things."""

    @classmethod
    def of(
        cls, embeddings: Iterable[Embedding], windows: int, prompts: Sequence[str] = ()
    ) -> "Background":
        """From the middle frame of each picture. Raises DymeError if there are too few."""
        framed = {at: each.vectors for at, each in enumerate(embeddings) if len(each.vectors)}
        if len(framed) < MIN_PICTURES:
            raise DymeError(
                f"A background needs at least {MIN_PICTURES} pictures that are not blank, and "
                f"there are {len(framed)}. A few hundred varied ones are best."
            )
        frames = (each.reshape(-1, windows, each.shape[-1]) for each in framed.values())
        vectors = torch.from_numpy(np.stack([each[len(each) // 2] for each in frames]))
        return cls(F.normalize(vectors.float(), dim=-1), prompts and [prompts[at] for at in framed])

    def to_bytes(self) -> bytes:
        """Rounds to a third of a standard deviation, which adds 1% to the variance."""
        mean = self.vectors.mean((0, 1))
        step = (self.vectors - mean).std() / 3
        steps = ((self.vectors - mean) / step).round().clamp(-127, 127).to(torch.int8)
        return pack(mean=mean.numpy(), step=step.item(), steps=steps.numpy(), prompts=self.prompts)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Background":
        parts = unpack(data)
        vectors = torch.from_numpy(parts["mean"] + float(parts["step"]) * parts["steps"]).float()
        return cls(F.normalize(vectors, dim=-1), parts["prompts"].tolist())


def background_folder(encoder: str) -> str:
    return f"backgrounds/{encoder}"


def background_key(encoder: str, name: str) -> str:
    return f"{background_folder(encoder)}/{name}.npz"
