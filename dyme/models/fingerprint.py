"""Names a base model by its weights, so that an adapter is never run on another."""

import hashlib
from collections.abc import Iterable

import torch
from torch import Tensor, nn


def fingerprint(networks: Iterable[nn.Module], half: torch.dtype = torch.float16) -> str:
    """Weights are rounded to `half`, which a model's files of every precision have in common.

    Their names and order are left out, since those change between library versions.
    """
    digests = sorted(
        hashlib.sha256(_bits(weight.detach().to("cpu", half))).digest()
        for network in networks
        for weight in network.parameters()
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _bits(weight: Tensor) -> memoryview:
    return weight.contiguous().view(torch.int16).numpy().data  # numpy has no bfloat16
