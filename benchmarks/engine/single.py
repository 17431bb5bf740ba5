"""One request at a time: the engine, plain diffusers and peft, with every adapter running."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import Tensor

from benchmarks.engine.baselines import Peft, Plain
from benchmarks.engine.random_weights import random_adapter, stored
from benchmarks.engine.setting import Setting, invented
from benchmarks.engine.timing import MB, Cost, in_turns, measured, print_costs
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.erasure.composition import Composition
from dyme.erasure.selection import Erasure
from dyme.request import Request
from dyme_adapters.store import Store

FEW, MANY = 5, 62
Side = Callable[[Request], Tensor]


def single(setting: Setting, whole_composite: bool, compiled: bool) -> None:
    model, store, pipeline = setting.model, Store(setting.scratch / "single"), setting.pipeline()
    for network in (model.denoiser, pipeline.unet):
        for weight in network.parameters():  # a mapped file is paged out while the others run
            weight.data = weight.data.clone()
    adapters = [random_adapter(model, name, strength=0.1) for name in invented(MANY)]
    targets = tuple(stored(adapter, store) for adapter in adapters)
    plain, peft = Plain(pipeline), Peft(pipeline, adapters)

    def ours(engine: Engine, count: int, composition: Composition = "additive") -> Side:
        erasure = Erasure(targets[:count], composition)
        return lambda request: next(engine.run_all([(request, erasure)])).latents

    def composite(count: int) -> Side:
        concepts = [target.concept for target in targets[:count]]
        return lambda request: peft.composite(request, concepts, "latent")

    engine = Engine(model, store, EngineSettings(relevance=0))
    sides: dict[str, Side] = {
        "plain diffusers": partial(plain, output_type="latent"),
        "dyme, no adapter": ours(engine, 0),
        "dyme, 1 adapter": ours(engine, 1),
        f"dyme, fused, {MANY}": ours(engine, MANY, "fused"),
        f"dyme, additive, {FEW}": ours(engine, FEW),
        f"dyme, additive, {MANY}": ours(engine, MANY),
        f"peft, LoRA-Composite, {FEW}": composite(FEW),
    }
    if whole_composite:
        sides[f"peft, LoRA-Composite, {MANY}"] = composite(MANY)
    for side in sides.values():  # fills the caches of adapters
        side(replace(setting.request(), steps=1, width=64, height=64))
    if compiled:
        fast = Engine(model, store, EngineSettings(relevance=0))
        fast.compile()
        sides["compiled diffusers"] = partial(_compiled(setting.pipeline()), output_type="latent")
        sides["dyme, compiled, 1 adapter"] = ours(fast, 1)
        for _ in range(2):
            sides["compiled diffusers"](setting.request())

    def asked(side: Side) -> Callable[[], Tensor]:
        return lambda: side(setting.request())

    costs = in_turns({name: asked(side) for name, side in sides.items()}, setting.rounds)
    if not whole_composite:  # each of its branches is the same pass
        costs[f"peft, LoRA-Composite, {MANY} (scaled from {FEW})"] = [
            Cost(cost.seconds * MANY / FEW, cost.peak_bytes)
            for cost in costs[f"peft, LoRA-Composite, {FEW}"]
        ]
    request = setting.request()
    print_costs(f"Text and {request.steps} step(s) at {request.width}×{request.height}", costs)
    print(f"{MANY} adapters and their sums take {engine.adapters.nbytes / MB:.0f} MB of the cache")


def first_use(setting: Setting) -> None:
    """What a request pays for an adapter that is in a local store and not yet in the cache."""
    model, store = setting.model, Store(setting.scratch / "first")
    targets = [stored(random_adapter(model, name), store) for name in invented(20)]
    request = setting.request()
    print(f"\n{'First use of an adapter, median of 20':44} {'ms more':>8}")
    for how, direct in {"named": True, "through an ancestor": False}.items():
        engine, extra = Engine(model, store), []
        engine.plan(request, Erasure())
        for target in targets:
            erasure = Erasure((replace(target, direct=direct),))
            with measured() as cold:
                engine.plan(request, erasure)
            with measured() as warm:
                engine.plan(request, erasure)
            extra.append(cold.seconds - warm.seconds)
        print(f"{how:44} {1000 * median(extra):8.1f}")


@torch.no_grad()
def decoding(setting: Setting) -> None:
    model, pipeline = setting.model, setting.pipeline()
    latents = model.noise(0, model.facts.width, model.facts.height)
    vae = torch.nn.Module.to(pipeline.vae, model.decode.vae.dtype)  # as the pipeline upcasts it

    def plain() -> object:
        pixels = vae.decode(latents.to(vae.dtype) / vae.config.scaling_factor).sample
        return pipeline.image_processor.postprocess(pixels)

    sides = {"plain diffusers": plain, "dyme": lambda: model.decode([latents], checked=False)}
    print_costs("Decoding", in_turns(sides, setting.rounds))


def _compiled(pipeline: Any) -> Plain:
    unet = pipeline.unet.to(memory_format=torch.channels_last)
    unet.compile(mode="reduce-overhead", fullgraph=True)
    return Plain(pipeline)
