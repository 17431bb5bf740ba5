"""Puts a model's networks on their device. Text encoders wait on the CPU if it is short of room."""

import logging
from collections.abc import Collection, Mapping

import torch
from torch import nn

from dyme.models.device import free_bytes
from dyme.models.packed import Packed, block_layers, pack, packed_layers

GB = 10**9
ROOM_BYTES = 10 * GB
"""Text encoders stay on a GPU only if they leave this much. `instant` on FLUX.1 needs 8.1 GB."""
log = logging.getLogger(__name__)


def weight_bytes(network: nn.Module, dtype: torch.dtype, fp8: bool) -> int:
    """The memory that a network's weights will take in `dtype`, with its blocks in `fp8` or not."""
    narrow = sum(_weight(network, path).numel() for path in block_layers(network)) if fp8 else 0
    wide = sum(weight.numel() for weight in network.parameters()) - narrow
    packed = sum(layer.packed.nbytes for layer in packed_layers(network))
    return packed + narrow + wide * dtype.itemsize


def place(
    networks: Mapping[str, nn.Module],
    device: torch.device,
    dtype: torch.dtype,
    fp8: Collection[str],
    half: torch.dtype,
) -> None:
    """Move a pipeline's networks to `device` and `dtype`, and round those named in `fp8`.

    They are rounded on the device a layer at a time, by way of `half`, so that every `dtype` gives
    the same. The layers of a text encoder that waits are copied to the device as they run.
    """
    needed = sum(weight_bytes(each, dtype, name in fp8) for name, each in networks.items())
    if crowded := needed + ROOM_BYTES > free_bytes(device):
        log.info("%s is short of memory, so the text encoders wait on the CPU.", device)
    for name, network in networks.items():
        waits = crowded and name.startswith("text_encoder")
        home = torch.device("cpu") if waits else device
        for layer in packed_layers(network):
            if device.type == "mps" and layer.packed.ggml_type is None:  # Metal has no fp8.
                layer.packed = Packed(layer.packed.widened(dtype))
            layer.packed = layer.packed.to(home)
        for path in block_layers(network) if waits or name in fp8 else ():
            weight = _weight(network, path)
            packed = (
                Packed.in_fp8(weight.to(device, half)) if name in fp8 else Packed(weight.to(dtype))
            )
            pack(network, path, packed.to(home))
        nn.Module.to(network, device, dtype)  # diffusers' own warns of every cast


def _weight(network: nn.Module, path: str) -> torch.Tensor:
    return network.get_parameter(f"{path}.weight").detach()
