import copy

import pytest
import torch
from diffusers import UNet2DConditionModel
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.engine.random_weights import random_adapter, stored
from benchmarks.engine.shapes import SDXL
from dyme.engine.cache import AdapterCache
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.selection import Erasure, Target
from dyme.models.lora import Delta, Sum, stacked
from tests.engine.bench import ask, distance


@pytest.fixture(scope="module")
def digests(bench):
    return [stored(random_adapter(bench.model, f"Cub {n}"), bench.store).digest for n in range(4)]


@pytest.fixture
def reads(bench, monkeypatch):
    read, asked = bench.store.adapter, []
    monkeypatch.setattr(bench.store, "adapter", lambda digest: asked.append(digest) or read(digest))
    return asked


def cache_of(bench, digests, adapters):
    size = AdapterCache(bench.model, bench.store, 0)[digests[0]].nbytes
    return AdapterCache(bench.model, bench.store, int(adapters * size))


def test_the_least_recently_used_adapter_goes_first(bench, digests, reads):
    cache, (a, b, c, _) = cache_of(bench, digests, 2.5), digests
    reads.clear()
    for digest in (a, b, a, c, a, b):
        cache[digest]
        assert 0 < cache.nbytes <= cache.limit
    assert reads == [a, b, c, b]


def test_an_adapter_larger_than_the_cache_pushes_out_no_other(bench, digests, reads):
    cache, wide = cache_of(bench, digests, 2), bench.targets["zazu"].digest
    reads.clear()
    for digest in (digests[0], wide, digests[0]):
        cache[digest]
    assert reads == [digests[0], wide]


def test_a_set_is_summed_once_in_any_order_and_counts_against_the_limit(bench, digests):
    cache = cache_of(bench, digests, 100)
    members = {digest: cache[digest] for digest in digests}
    before, total = cache.nbytes, cache.sum_of(members)
    assert cache.sum_of(dict(reversed(members.items()))) is total
    assert cache.nbytes == before + total.nbytes


def test_a_subset_larger_than_the_cache_is_served_all_the_same(bench):
    everyone = list(bench.targets)
    assert distance(bench.draw(ask(), everyone, cache_bytes=0), bench.draw(ask(), everyone)) == 0


def test_a_brand_wider_than_the_cache_is_read_once_and_never_on_the_step_thread(
    bench, digests, reads
):
    engine = bench.engine(cache_bytes=cache_of(bench, digests, 2.5).limit, relevance=0)
    brand = Erasure(
        tuple(Target(f"cub-{n}", f"Cub {n}", d, False) for n, d in enumerate(digests)), "switch"
    )
    for misses in (4, 2, 2):
        reads.clear()
        loaded = engine.plan(ask(steps=4), brand)
        assert len(set(reads)) == len(reads) == misses
        next(engine.run_plans([loaded]))
        assert len(reads) == misses


def test_the_default_cache_holds_five_hundred_adapters_of_sdxls_true_shape(bench):
    with torch.device("meta"):
        unet = UNet2DConditionModel(**SDXL.unet)
    layers = {p: m for p, m in unet.named_modules() if p.endswith(("attn2.to_v", "attn2.to_out.0"))}
    model = copy.copy(bench.model)
    model.layers, model.dtype = layers, torch.float16
    model.cross_attention = [path.removesuffix(".to_v") for path in layers if path.endswith("v")]
    lora = {
        path: Delta(layer.weight[:8].half(), layer.weight[:, :8].half())
        for path, layer in layers.items()
    }
    assert AdapterCache(model, bench.store).limit // LoadedAdapter(model, "", lora).nbytes == 500


def loras(ranks):
    generator = torch.Generator().manual_seed(0)
    shapes = [((rank, 12), (10, rank)) for rank in ranks]
    deltas = [Delta(*(torch.randn(s, generator=generator) for s in pair)) for pair in shapes]
    return [{"layer": delta} if len(delta.down) else {} for delta in deltas]


RANKS = st.lists(st.integers(0, 6), min_size=1, max_size=6).filter(any)
INPUTS = torch.linspace(-1, 1, 36).view(3, 12)


@given(RANKS)
@settings(max_examples=30)
def test_a_sum_shifts_as_its_members_do_and_is_never_larger_than_the_weight(ranks):
    members = loras(ranks)
    total, expected = Sum.of(members), sum(m["layer"](INPUTS) for m in members if m)
    assert torch.allclose(total.applied("layer", INPUTS, torch.zeros(3, 10)), expected, atol=1e-4)
    assert total.nbytes <= 4 * 10 * 12


@given(RANKS)
@settings(max_examples=30)
def test_each_row_of_a_stack_is_shifted_by_its_own_adapter_alone(ranks):
    rows = loras(ranks)
    for row, shift in zip(rows, stacked(rows)["layer"](INPUTS), strict=True):
        assert torch.allclose(shift, row["layer"](INPUTS) if row else torch.zeros(3, 10), atol=1e-4)
