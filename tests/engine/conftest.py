from functools import cache

import pytest
import torch

from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import CLIP_WORDS, SHAPES, small
from dyme import demo
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from tests.engine.bench import Bench


@pytest.fixture(scope="session")
def bench_of(model, tmp_path_factory):
    """The demo model, or a small random one of a Stable Diffusion family."""

    @cache
    def build(family, words=CLIP_WORDS):
        folder = tmp_path_factory.mktemp(family)
        if family == "demo":
            return Bench(model, demo.BUNDLED["demo"], folder)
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
