"""What the benchmarks run on: a model, a scratch folder, and invented concepts and prompts."""

import json
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, product
from pathlib import Path
from typing import Any

import torch
from diffusers import DiffusionPipeline

from benchmarks.engine.random_weights import random_adapter, random_pipeline
from benchmarks.engine.servers import flags
from benchmarks.engine.shapes import SHAPES
from benchmarks.engine.transformer_shapes import TRANSFORMERS, random_transformer, shallow
from dyme import demo
from dyme.concepts.concept import Concept
from dyme.concepts.nouns import common_nouns
from dyme.detection.detector import open_detector
from dyme.models.family import ModelFamily
from dyme.models.loading import load_model
from dyme.models.options import Dtype, LoadOptions
from dyme.request import Request
from dyme_adapters.adapter import Adapter
from dyme_adapters.release import Calibration, Entry, Release, Verification
from dyme_adapters.store import Store

SUBSETS = (0, 1, 2, 5)
"""How many concepts the prompts of mixed traffic name, in equal shares."""


@dataclass
class Setting:
    source: str
    scratch: Path
    dtype: Dtype
    size: int | None
    steps: int | None
    rounds: int
    blocks: int = 1
    """A random transformer has three times this many blocks."""

    def __post_init__(self) -> None:
        self._seeds = count()

    @cached_property
    def folder(self) -> str:
        if self.source not in {*SHAPES, *TRANSFORMERS}:
            return str(demo.BUNDLED.get(self.source, self.source))
        folder = self.scratch / "model"
        if self.source in SHAPES:
            pipeline = random_pipeline(SHAPES[self.source])
        else:
            pipeline = random_transformer(shallow(TRANSFORMERS[self.source], self.blocks))
        if self.dtype != "auto":  # Every side then maps one file, and none holds a converted copy.
            pipeline.to(getattr(torch, self.dtype))
        pipeline.save_pretrained(folder, max_shard_size="1GB")
        if self.size:
            (folder / "dyme.json").write_text(json.dumps({"width": self.size, "height": self.size}))
        return str(folder)

    @cached_property
    def model(self) -> ModelFamily:
        model = load_model(self.folder, LoadOptions(self.dtype))
        if self.size:
            model.facts = replace(model.facts, width=self.size, height=self.size)
        return model

    def pipeline(self) -> Any:
        """A second copy of the model, as diffusers loads it."""
        pipeline = DiffusionPipeline.from_pretrained(self.folder, dtype=self.model.dtype)
        return pipeline.to(self.model.device)

    def server_flags(self, store: Store, listed: Path, judge: str | None) -> list[str]:
        """Options for a `dyme serve` that runs every adapter of a subset."""
        return flags(
            model="demo" if self.source == "demo" else self.folder,
            dtype=str(self.model.dtype).removeprefix("torch."),
            store=store.bucket.location,
            concepts=listed,
            data=listed.with_suffix(".data"),
            judge=judge,
            relevance=0,
        )

    def request(self, named: Sequence[str] = ()) -> Request:
        """A new prompt and seed each time, so that no cache of prompts can help."""
        facts, seed = self.model.facts, next(self._seeds)
        first, second = random.Random(seed).sample(common_nouns(), 2)
        prompt = " and ".join([*named, f"a {first} near a {second}"])
        steps = self.steps or facts.steps
        return Request(prompt, "", seed, steps, facts.guidance_scale, facts.width, facts.height)

    def mixed(self, scope: Sequence[str], requests: int) -> list[Request]:
        rng = random.Random(next(self._seeds))
        sizes = (SUBSETS[at % len(SUBSETS)] for at in range(requests))
        return [self.request(rng.sample(scope, size)) for size in sizes]

    def release(self, scope: Iterable[Concept], store: Store, judge: str | None) -> Release:
        """Random adapters of the default recipe's shape, marked so that a server trains no more."""
        passed, entries = ("additive",), {}
        verdict, seen = Verification("unconfirmed", passed, passed, fast=passed), None
        if judge != "none":
            detector = open_detector(judge, store, self.model.device, model=self.source)
            seen = Calibration(detector.fingerprint)
        for concept in scope:
            adapter = random_adapter(self.model, concept.name, strength=0.1)
            adapter = Adapter(replace(adapter.manifest, concept=concept.id), adapter.layers)
            made = store.put_adapter(adapter), concept.name, "composed"
            entries[concept.id] = Entry(*made, verdict, concept.kind, calibration=seen)
        return Release(self.model.facts.fingerprint, entries)


def invented(names: int) -> list[str]:
    syllables = ["".join(pair) for pair in product("bdfgklmnprstvz", "aeiou")]
    words = ["".join(three).title() + "x" for three in product(syllables, repeat=3)]
    return random.Random(0).sample(words, names)
