"""What each of the Stable Diffusion family's speed-ups saves, by running without it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
from torch import nn

from benchmarks.engine.setting import Setting
from benchmarks.engine.timing import in_turns, print_costs
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models import stable_diffusion_speedups
from dyme.models.stable_diffusion_speedups import faster, shared_start
from dyme_adapters.store import Store


def speedups(setting: Setting) -> None:
    model, store = setting.model, Store(setting.scratch / "speedups")
    unet, quick = model.original_denoiser, model.denoiser

    def side(denoiser: nn.Module, start: Any = shared_start) -> Callable[[], object]:
        variant = copy.copy(model)
        variant.denoiser = denoiser
        engine = Engine(variant, store)

        def draw(**changes: int) -> object:
            with mock.patch.object(stable_diffusion_speedups, "shared_start", start):
                return list(engine.run_all([(replace(setting.request(), **changes), Erasure())]))

        draw(steps=1, width=64, height=64)  # reads the weights in
        return draw

    contiguous = copy.deepcopy(unet).to(memory_format=torch.contiguous_format)
    sides = {
        "all of them": side(quick),
        "without the transposed convolution": side(unet),
        "without channels-last": side(faster(contiguous)),
        "without the shared start": side(quick, lambda *_: {}),
    }
    print_costs("Speed-ups", in_turns(sides, setting.rounds))
