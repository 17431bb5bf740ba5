"""Names a base model by its weights, so that an adapter is never run on another."""

import hashlib
from collections.abc import Iterable

import torch
from torch import nn


def fingerprint(networks: Iterable[nn.Module]) -> str:
    """Weights are rounded to float16, which a model's fp16 and fp32 files have in common.

    Their names and order are left out, since those change between library versions.
    """
    digests = sorted(
        hashlib.sha256(weight.detach().to("cpu", torch.float16).contiguous().numpy().data).digest()
        for network in networks
        for weight in network.parameters()
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()
