"""Plain diffusers, and adapters run through peft. They share no code with the engine."""

import copy
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import diffusers
import torch
from peft import PeftModel
from torch import Tensor

from dyme.request import Request
from dyme_adapters.adapter import Adapter
from dyme_adapters.peft_format import export_adapter

Under = Callable[[Sequence[str]], Tensor]
"""This step's prediction with the named adapters active: the negative row, then the prompt's."""
DPM, KARRAS = diffusers.DPMSolverMultistepScheduler, {"use_karras_sigmas": True}
SDE = {"algorithm_type": "sde-dpmsolver++"}
SCHEDULERS = {
    "ddim": (diffusers.DDIMScheduler, {"clip_sample": False}),
    "euler": (diffusers.EulerDiscreteScheduler, {}),
    "dpm++": (DPM, {}),
    "pndm": (diffusers.PNDMScheduler, {}),
    "euler-a": (diffusers.EulerAncestralDiscreteScheduler, {}),
    "lcm": (diffusers.LCMScheduler, {}),
    "unipc": (diffusers.UniPCMultistepScheduler, {}),
    "dpm++-karras": (DPM, KARRAS),
    "dpm++-sde": (DPM, SDE),
    "dpm++-sde-karras": (DPM, SDE | KARRAS),
}
"""As a user of diffusers would choose each."""


class Plain:
    """The checkpoint's own pipeline. It is changed only if a request names a scheduler.

    `defaults` are arguments of its call, as a dyme.json would give.
    """

    def __init__(self, pipeline: Any, **defaults: Any) -> None:
        self.pipeline, self.own, self.defaults = pipeline, pipeline.scheduler, defaults
        pipeline.set_progress_bar_config(disable=True)

    def __call__(self, request: Request, output_type: str = "pil") -> Any:
        scheduler = self.own
        if request.scheduler not in (None, "checkpoint") and "unet" in self.pipeline.components:
            kind, options = SCHEDULERS[request.scheduler]
            scheduler = kind.from_config(scheduler.config, **options)
        self.pipeline.scheduler = scheduler
        given = {
            "negative_prompt": request.negative_prompt or None,
            "num_inference_steps": request.steps,
            "guidance_scale": request.guidance_scale,
            "width": request.width,
            "height": request.height,
        }
        return self.pipeline(
            request.prompt,
            **self.defaults | {name: value for name, value in given.items() if value is not None},
            generator=torch.Generator().manual_seed(request.seed),
            output_type=output_type,
        ).images[0]


class Peft:
    """`pipeline` is left as it is: the adapters go into a denoiser that shares its weights."""

    def __init__(self, pipeline: Any, adapters: Sequence[Adapter], **defaults: Any) -> None:
        name = "unet" if "unet" in pipeline.components else "transformer"
        own = pipeline.components[name]
        denoiser = copy.deepcopy(own, {id(p): p for p in own.parameters()})
        self._numbers = {a.manifest.concept: f"adapter{n}" for n, a in enumerate(adapters)}
        with tempfile.TemporaryDirectory() as folder:
            for number, adapter in enumerate(adapters):
                export_adapter(adapter, Path(folder))
                # peft would otherwise run a float16 model's adapters in float32, and slowly.
                options = {"adapter_name": f"adapter{number}", "autocast_adapter_dtype": False}
                if number == 0:
                    self._peft = PeftModel.from_pretrained(denoiser, folder, **options)
                else:
                    self._peft.load_adapter(folder, **options)
        self._denoiser, self._forward, self._active = denoiser, denoiser.forward, ["adapter0"]
        checker = {"requires_safety_checker": False} if "safety_checker" in pipeline.config else {}
        self._plain = Plain(
            type(pipeline)(**pipeline.components | {name: denoiser}, **checker), **defaults
        )

    def __call__(
        self, request: Request, formula: Callable[[Under], Tensor], output_type: str = "pil"
    ) -> Any:
        """diffusers' own loop, with each step's prediction given by `formula`."""

        def forward(*inputs: Any, **options: Any) -> tuple[Tensor]:
            def under(concepts: Sequence[str]) -> Tensor:
                if (wanted := [self._numbers[concept] for concept in concepts]) != self._active:
                    self._peft.base_model.set_adapter(wanted, inference_mode=True)
                    self._active = wanted
                return self._forward(*inputs, **options)[0]

            return (formula(under),)

        self._denoiser.forward = forward
        return self._plain(request, output_type)

    def merge(self, request: Request, concepts: Sequence[str], output_type: str = "pil") -> Any:
        return self(request, lambda under: under(concepts), output_type)

    def composite(self, request: Request, concepts: Sequence[str], output_type: str = "pil") -> Any:
        """LoRA-Composite. Guidance is linear, so the mean may be taken before it."""
        sets = [[concept] for concept in concepts] or [[]]
        return self(request, lambda under: sum(map(under, sets)) / len(sets), output_type)
