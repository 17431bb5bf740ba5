"""Identifies a base model by a hash of its weights, so that no adapter runs on another model."""

import hashlib
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from dyme.models.packed import packed_layers


def fingerprint(networks: Iterable[nn.Module], half: torch.dtype = torch.float16) -> str:
    """Hash the networks' weights, rounded to `half` so that fp32 and fp16 files hash alike.

    Their names and order are left out, since those change between library versions. A packed weight
    counts as the values that it stands for.
    """
    weights = (each.detach().to("cpu", half) for net in networks for each in _weights(net, half))
    # NumPy has no bfloat16, so the bits are read as integers.
    bits = (weight.contiguous().view(torch.int16).numpy() for weight in weights)
    digests = sorted(hashlib.sha256(each.data).digest() for each in bits)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def in_fp8(original: str) -> str:
    """The fingerprint that a model has once `--weights fp8` has rounded it."""
    return hashlib.sha256(f"{original} in fp8".encode()).hexdigest()


def _weights(network: nn.Module, half: torch.dtype) -> Iterator[Tensor]:
    yield from network.parameters()
    yield from (layer.packed.widened(half) for layer in packed_layers(network))
