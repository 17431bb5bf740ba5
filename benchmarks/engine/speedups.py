"""What each of dyme's speed-ups saves, by running without it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import torch

from benchmarks.engine.setting import Setting
from benchmarks.engine.timing import in_turns, print_costs
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models import speedups as layers
from dyme_adapters.store import Store


@torch.no_grad()
def speedups(setting: Setting) -> None:
    model, store = setting.model, Store(setting.scratch / "speedups")

    def side(denoiser: Any, start: Any = layers.shared_start) -> Callable[[], object]:
        variant = copy.copy(model)
        variant.denoiser = denoiser
        engine = Engine(variant, store)

        def draw(**changes: int) -> object:
            with mock.patch.object(layers, "shared_start", start):
                return list(engine.run_all([(replace(setting.request(), **changes), Erasure())]))

        draw(steps=1, width=64, height=64)  # reads the weights in
        return draw

    ours, stock = copy.deepcopy(model.denoiser), setting.pipeline()
    contiguous = copy.deepcopy(ours).to(memory_format=torch.contiguous_format)
    sides = {
        "all of them": side(ours),
        "without channels-last": side(contiguous),
        "without the shared start": side(ours, lambda *_: {}),
        "without oneDNN's linear layers": side(stock.unet.to(memory_format=torch.channels_last)),
    }
    print_costs("Speed-ups of a step", in_turns(sides, setting.rounds))

    plain = stock.vae.to(model.decode.vae.dtype)
    vaes = {
        "all of them": model.decode.vae,
        "without the transposed convolution": copy.deepcopy(plain).to(
            memory_format=torch.channels_last
        ),
        "without that or channels-last": plain,
    }
    latents = model.noise(0, model.facts.width, model.facts.height).to(plain.dtype)
    decoders = {name: partial(vae.decode, latents) for name, vae in vaes.items()}
    print_costs("Speed-ups of decoding", in_turns(decoders, setting.rounds))
