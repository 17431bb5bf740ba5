"""The doctor's check that a model fits its GPU. It reads configs and headers, and no weights."""

from collections.abc import Iterator

import diffusers
import torch
from accelerate import init_empty_weights

from dyme.models.checkpoint import local_path
from dyme.models.device import choose_device, choose_dtype
from dyme.models.formats.single_file import denoiser_bytes
from dyme.models.loading import FAMILIES, supported_pipeline
from dyme.models.options import LoadOptions
from dyme.models.placement import GB, weight_bytes
from dyme.models.transformer import FlowTransformer
from dyme_service.doctor.diagnosis import Diagnosis, run_check

WORKING_GB = {
    "Flux": (4.4, 8.9),
    "StableDiffusion3": (4.6, 7.5),
    "StableDiffusionXL": (7.9, 7.9),
    "": (2.6, 2.6),
}
"""The memory beside the denoiser that is needed to draw one picture, and to erase by `instant`.

The keys begin the names of pipelines. `python -m benchmarks.memory` gives the figures, in 16 bits.
"""
WORTH_ROUNDING = 0.9
"""`--weights fp8` is advised only if it takes the denoiser below this share of its present size."""


def on_a_gpu(options: LoadOptions, source: str) -> Iterator[tuple[str, Diagnosis]]:
    """Yield the result of `check_memory`, if the model would run on a GPU."""
    if (device := choose_device(options.device, cpu_will_do=True)).type == "cuda":
        card = torch.cuda.get_device_properties(device)
        yield "memory", run_check(check_memory, options, source, card.total_memory)


def check_memory(options: LoadOptions, source: str, card_bytes: int) -> Diagnosis:
    """Compare the card with the denoiser and its work. Text encoders can wait on the CPU."""
    name = supported_pipeline(source)
    dtype = choose_dtype(options.dtype, torch.device("cuda"), FAMILIES[name].half)
    weights = _denoiser_bytes(source, dtype, options.weights == "fp8") / GB
    working = next(each for start, each in WORKING_GB.items() if name.startswith(start))
    serve, train = (weights + each for each in working)
    card = card_bytes / GB
    text = f"The card has {card:.1f} GB. Serving needs {serve:.1f}, and erasing {train:.1f}."
    if card >= train:
        return Diagnosis("ok", text)
    if _denoiser_bytes(source, dtype, True) / GB < WORTH_ROUNDING * weights:
        advice = "Give --weights fp8, or use a larger card."
    elif issubclass(FAMILIES[name], FlowTransformer):
        advice = "Give a smaller GGUF file, or use a larger card."
    else:
        advice = "Use a larger card."
    problem = "The model may not fit" if card < serve else "New concepts may stay blocked"
    return Diagnosis("warn", f"{text} {problem}. {advice}")


def _denoiser_bytes(source: str, dtype: torch.dtype, fp8: bool) -> int:
    if (path := local_path(source)).is_file():
        return denoiser_bytes(path, dtype, fp8)
    place = path if path.is_dir() else source
    index = diffusers.DiffusionPipeline.load_config(place)
    part = "unet" if "unet" in index else "transformer"
    kind = getattr(diffusers, index[part][1])
    with init_empty_weights():
        return weight_bytes(kind.from_config(kind.load_config(place, subfolder=part)), dtype, fp8)
