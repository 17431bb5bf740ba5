"""What is ordinary, for one model and one judge: common nouns, and the model's pictures of them."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from dyme.concepts.nouns import common_nouns
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.judge.clip import Clip
from dyme.models.family import ModelFamily
from dyme.request import Request
from dyme_adapters.errors import DymeError, NotStored
from dyme_adapters.store import Store

FORMAT = 1
NOUNS = 1000
IMAGES = 96
Report = Callable[[int, int], None]
"""Told how many pictures have been drawn, and of how many."""


class Bank(NamedTuple):
    """The judge's embeddings of common nouns, and of the model's pictures of some."""

    nouns: Tensor  # [noun, embedding]
    images: Tensor  # [image, embedding]


def open_bank(
    clip: Clip, model: ModelFamily, stores: Sequence[Store], report: Report | None = None
) -> Bank:
    """The bank of the first store that has one. Otherwise it is drawn, and kept in the first."""
    key = f"banks/{FORMAT}-{model.facts.fingerprint[:16]}-{clip.fingerprint[:16]}.safetensors"
    for store in stores:
        with suppress(NotStored, SafetensorError):
            return _read(store.bucket.get(key), clip)
    drawn = _draw(clip, Engine(model, stores[0]), report or (lambda done, total: None))
    data = safetensors.torch.save({name: part.half() for name, part in drawn._asdict().items()})
    stores[0].bucket.put(key, data)
    return _read(data, clip)


def _read(data: bytes, clip: Clip) -> Bank:
    parts = safetensors.torch.load(data)
    return Bank(*(parts[name].float().to(clip.device) for name in Bank._fields))


def _draw(clip: Clip, engine: Engine, report: Report) -> Bank:
    captions = [f"a photo of the {noun}" for noun in common_nouns()[:NOUNS]]
    prompts = random.Random(0).sample(captions, IMAGES)
    work = ((Request(prompt, seed=seed), Erasure()) for seed, prompt in enumerate(prompts))
    images = []
    report(0, IMAGES)
    for done, sequence in enumerate(engine.run_all(work), 1):
        (picture,) = engine.model.decode([sequence.latents], checked=False)
        images += [picture.image] if picture.image else []
        report(done, IMAGES)
    if len(images) < IMAGES // 2:
        raise DymeError("The model draws NaN for ordinary prompts. Try --dtype float32.")
    return Bank(clip.captions(captions), clip.images(images))
