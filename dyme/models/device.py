"""Chooses the device and dtype that a model runs in, with a clear error if one is unusable."""

import logging
import math
import re
import warnings

import torch

from dyme.models.options import Dtype, Half
from dyme_adapters.errors import DymeError

log = logging.getLogger(__name__)


def choose_device(name: str = "auto", *, cpu_will_do: bool = False) -> torch.device:
    """The device called `name`. Under auto, a GPU that is there and does not work is an error.

    `cpu_will_do` makes that a warning, for a model that is small enough to need no GPU.
    """
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", name):
        raise DymeError(f'--device "{name}" must be auto, cuda, cuda:N, mps or cpu.')
    if name == "mps" and not torch.backends.mps.is_available():
        raise DymeError("--device mps needs a Mac with Metal. Give --device cuda or cpu.")
    if name in ("cpu", "mps"):
        return torch.device(name)
    with warnings.catch_warnings(record=True) as complaints:  # all that torch says of an old driver
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if available:
        return _working_gpu(name)
    if name != "auto" or torch.cuda.device_count() or (complaints and torch.version.cuda):
        cause = complaints[0].message if complaints else _why_no_cuda()
        problem = (
            f"The GPU cannot be used: {cause}\nCheck `nvidia-smi`, and install the build of torch "
            "that suits its driver. Or give --device cpu, which is slow for a full-size model."
        )
        if name != "auto" or not cpu_will_do:
            raise DymeError(problem)
        log.warning(problem)
    return torch.device("cpu")


def choose_dtype(name: Dtype, device: torch.device, half: Half = "float16") -> torch.dtype:
    """The dtype called `name`. auto is the family's `half` on CUDA, and float32 elsewhere."""
    if name == "auto":
        name = half if device.type == "cuda" else "float32"
    return getattr(torch, name)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether a device multiplies bfloat16 in hardware. Where it is emulated, it is slower."""
    if device.type == "cuda":
        return torch.cuda.is_available() and torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def free_bytes(device: torch.device) -> float:
    """The memory that is free on a GPU. Any other device shares the machine's, and has no limit."""
    is_gpu = device.type == "cuda" and torch.cuda.is_available()
    return torch.cuda.mem_get_info(device)[0] if is_gpu else math.inf


def _working_gpu(name: str) -> torch.device:
    index = int(name.partition(":")[2] or torch.cuda.current_device())
    if index >= (count := torch.cuda.device_count()):
        raise DymeError(f"--device {name} is not there. This process sees {count} GPU(s), from 0.")
    device = torch.device("cuda", index)
    try:
        torch.ones(1, device=device).add(1).item()  # fails if torch has no kernels for this card
    except RuntimeError as error:
        raise DymeError(f"The GPU {device} cannot be used: {error}") from error
    return device


def _why_no_cuda() -> str:
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        return f"{str(error).rstrip('.')}."
    return "torch finds no CUDA device."
