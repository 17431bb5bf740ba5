"""Identifies a base model by a hash of its weights, so that no adapter runs on another model."""

import hashlib
from collections.abc import Iterable

import torch
from torch import nn


def fingerprint(networks: Iterable[nn.Module], half: torch.dtype = torch.float16) -> str:
    """Hash the networks' weights, rounded to `half` so that fp32 and fp16 files hash alike.

    Their names and order are left out, since those change between library versions.
    """
    weights = (each.detach().to("cpu", half) for net in networks for each in net.parameters())
    # NumPy has no bfloat16, so the bits are read as integers.
    bits = (weight.contiguous().view(torch.int16).numpy() for weight in weights)
    digests = sorted(hashlib.sha256(each.data).digest() for each in bits)
    return hashlib.sha256(b"".join(digests)).hexdigest()
