"""`fast` beside the caches that operators use today, by time and by distance from the exact image.

Install the peers first, with `pip install DeepCache cache-dit`. Nothing is erased on any side.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.engine.baselines import Plain
from benchmarks.engine.setting import Setting
from benchmarks.engine.timing import in_turns
from dyme.demo.catalogue import bystanders
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.request import Request, Speed
from dyme_adapters.store import Store

IMAGES = 24
Cache = Callable[[], AbstractContextManager[object]]


def peers(setting: Setting) -> None:
    pipeline = setting.pipeline()
    plain, engine = Plain(pipeline), Engine(setting.model, Store(setting.scratch / "peers"))
    if "unet" not in pipeline.components:
        plain.defaults["max_sequence_length"] = setting.model.facts.token_limit
    nouns = [each.name for each in bystanders()]
    pairs = zip(nouns[:IMAGES], nouns[::-1], strict=False)
    requests = [replace(setting.request(), prompt=f"a {a} and a {b}") for a, b in pairs]
    images: dict[str, np.ndarray] = {}

    def theirs(name: str, cache: Cache, **changes: Any) -> None:
        with cache():
            images[name] = np.stack([plain(replace(each, **changes)) for each in requests])

    def ours(name: str, speed: Speed) -> None:
        def one(request: Request) -> Any:
            return engine.draw([engine.plan(replace(request, speed=speed), Erasure())])[0].image

        images[name] = np.stack([one(each) for each in requests])

    caches = {"plain diffusers": nullcontext, **_caches(pipeline)}
    sides = {name: partial(theirs, name, cache) for name, cache in caches.items()}
    few = (requests[0].steps or 0) * 2 // 5
    fewer = f"plain diffusers, {few} steps"
    sides[fewer] = partial(theirs, fewer, nullcontext, steps=few)
    sides |= {f"dyme, {each}": partial(ours, f"dyme, {each}", each) for each in ("exact", "fast")}
    costs = in_turns(sides, setting.rounds)

    exact, baseline = images["plain diffusers"].astype(float), costs["plain diffusers"]
    print(f"\n{f'{len(requests)} images, one at a time':44} {'time':>6} {'RMS in 255ths':>14}")
    for name, each in costs.items():
        ratio = median(
            cost.seconds / base.seconds for cost, base in zip(each, baseline, strict=True)
        )
        distance = np.sqrt(np.square(images[name] - exact).mean((1, 2, 3))).mean()
        print(f"{name:44} {ratio:6.2f} {distance:14.1f}")


def _caches(pipeline: Any) -> dict[str, Cache]:
    if "unet" in pipeline.components:
        return {f"DeepCache, interval {n}": partial(_deep_cache, pipeline, n) for n in (2, 3, 5)}
    return {
        f"cache-dit, threshold {threshold}{', TaylorSeer' * taylor}": partial(
            _cache_dit, pipeline, threshold, taylor
        )
        for threshold in (0.08, 0.2, 0.5)
        for taylor in (False, True)
    }


@contextmanager
def _deep_cache(pipeline: Any, interval: int) -> Iterator[None]:
    from DeepCache import DeepCacheSDHelper

    helper = DeepCacheSDHelper(pipe=pipeline)
    helper.set_params(cache_interval=interval, cache_branch_id=0)
    helper.enable()
    yield
    helper.disable()


@contextmanager
def _cache_dit(pipeline: Any, threshold: float, taylor: bool) -> Iterator[None]:
    """Only the first block runs at a cached step, as in dyme, and only two steps warm up."""
    import cache_dit

    config = cache_dit.DBCacheConfig(
        Fn_compute_blocks=1, max_warmup_steps=2, residual_diff_threshold=threshold
    )
    calibrator = cache_dit.TaylorSeerCalibratorConfig() if taylor else None
    cache_dit.enable_cache(pipeline, cache_config=config, calibrator_config=calibrator)
    yield
    cache_dit.disable_cache(pipeline)
