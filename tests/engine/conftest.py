import json
from functools import cache

import pytest
import torch

from benchmarks.engine.baselines import Plain
from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import CLIP_WORDS, SHAPES, small
from benchmarks.engine.transformer_shapes import TRANSFORMERS, random_transformer, tiny
from dyme import demo
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from tests.engine.bench import TRANSFORMER_DEFAULTS, Bench


@pytest.fixture(scope="session")
def bench_of(model, tmp_path_factory):
    """The demo model, or a small random one of any family."""

    @cache
    def build(family, words=CLIP_WORDS):
        folder = tmp_path_factory.mktemp(family)
        if family == "demo":
            return Bench(model, demo.BUNDLED["demo"], folder)
        if family in TRANSFORMERS:
            pipeline = random_transformer(tiny(TRANSFORMERS[family]))
            pipeline.save_pretrained(folder / "model")
            (folder / "model" / "dyme.json").write_text(json.dumps(TRANSFORMER_DEFAULTS))
            loaded = load_model(str(folder / "model"), LoadOptions("float32", "cpu"))
            bench = Bench(loaded, folder / "model", folder / "store")
            bench.plain = Plain(pipeline, **TRANSFORMER_DEFAULTS)
            return bench
        random_pipeline(small(SHAPES[family], words)).save_pretrained(folder / "model")
        loaded = load_model(str(folder / "model"), LoadOptions("float32"))
        return Bench(loaded, folder / "model", folder / "store")

    return build


@pytest.fixture(params=["demo", *SHAPES])
def any_bench(request, bench_of):
    return bench_of(request.param)


@pytest.fixture(scope="session")
def bench(bench_of):
    return bench_of("sd1")


@pytest.fixture(autouse=True)
def true_float32(monkeypatch):
    """cuDNN would round a float32 convolution's inputs to ten bits."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
