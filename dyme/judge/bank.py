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
CONVERGED = 20
"""The steps past which a picture changes too little to matter here."""
Report = Callable[[int, int], None]
"""Told how many pictures have been drawn, and of how many."""


class Bank(NamedTuple):
    """The judge's embeddings of common nouns, and of the model's pictures of some."""

    nouns: Tensor  # [noun, embedding]
    images: Tensor  # [image, embedding]


def open_bank(
    clip: Clip, model: ModelFamily, stores: Sequence[Store], report: Report | None = None
) -> Bank:
    """A stored bank that suits the model's sampling, or else a new one, kept in the first store."""
    facts = model.facts
    pair = f"banks/{FORMAT}-{facts.fingerprint[:16]}-{clip.fingerprint[:16]}"
    # Pictures of fewer steps are unfinished, and guidance ruins those of a model that wants none.
    guided = "guided" if facts.guidance_scale > 1 else "unguided"
    enough = range(min(facts.steps, CONVERGED), CONVERGED + 1)
    keys = [f"{pair}-{guided}-{steps}.safetensors" for steps in enough]
    for store in stores:  # dyme 0.1.0 named a bank for the pair alone
        for key in sorted({*keys, f"{pair}.safetensors"} & {*store.bucket.keys("banks")}):
            with suppress(NotStored, SafetensorError):
                return _read(store.bucket.get(key), clip)
    drawn = _draw(clip, Engine(model, stores[0]), report or (lambda done, total: None))
    data = safetensors.torch.save({name: part.half() for name, part in drawn._asdict().items()})
    stores[0].bucket.put(keys[0], data)
    return _read(data, clip)


def _read(data: bytes, clip: Clip) -> Bank:
    parts = safetensors.torch.load(data)
    return Bank(*(parts[name].float().to(clip.device) for name in Bank._fields))


def _draw(clip: Clip, engine: Engine, report: Report) -> Bank:
    captions = [f"a photo of the {noun}" for noun in common_nouns()[:NOUNS]]
    prompts = random.Random(0).sample(captions, IMAGES)
    work = ((Request(prompt, seed=seed), Erasure()) for seed, prompt in enumerate(prompts))
    nouns, images = clip.captions(captions), []
    report(0, IMAGES)
    for done, sequence in enumerate(engine.run_all(work), 1):
        (picture,) = engine.model.decode([sequence.latents], checked=False)
        images += [picture.image] if picture.image else []
        report(done, IMAGES)
    if len(images) < IMAGES // 2:
        raise DymeError("The model draws NaN for ordinary prompts. Try --dtype float32.")
    return Bank(nouns, clip.images(images))
