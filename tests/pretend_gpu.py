"""A stand-in for a GPU: tensors stay on the CPU, and are held to the rules of another device."""

from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils import checkpoint

CPU, META = torch.device("cpu"), torch.device("meta")
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}
INDEXING = {"__getitem__", "__setitem__"}
HOST_ONLY = {"numpy", "__array__"}


class WrongDevice(RuntimeError):
    pass


@contextmanager
def pretend_gpu(device="cuda:1"):
    """Every model is loaded onto `device`. With cuda:1, falling back on cuda:0 is caught too."""
    with (
        mock.patch("dyme.models.loading.choose_device", return_value=torch.device(device)),
        mock.patch("torch.cuda.amp.common.amp_definitely_not_available", return_value=False),
        # A checkpoint notes its tensors' devices where this mode is off, and later compares them.
        mock.patch.dict(checkpoint._allowed_determinism_checks_to_fns, default=lambda tensor: None),
        PretendGpu(device) as gpu,
    ):
        yield gpu


class PretendGpu(TorchFunctionMode):
    """Marks the memory that would be on `device`, and raises where that device would."""

    def __init__(self, device):
        super().__init__()
        self.device = torch.device(device)
        self.calls = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name == "__get__":
            return self._attribute(func, args[0])
        if name == "backward":  # with this mode on, since checkpoints run code again
            with self:
                return redispatch_function(func, types, args, kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, *args, **kwargs)
        if name == "_parse_to" or func is torch.device:
            return func(*args, **kwargs)

        tensors = list(_tensors((args, tuple(kwargs.values()))))
        there = any(map(_marked, tensors))
        if there and name in HOST_ONLY:
            raise WrongDevice(f"{name} needs a tensor on the CPU")
        if name in INDEXING:
            # A single number is read off the device, and used as Python's would be.
            if not _marked(args[0]) and any(_marked(at) and at.dim() for at in _tensors(args[1])):
                raise WrongDevice(f"a tensor on the CPU is indexed by one on {self.device}")
            tensors, there = list(_tensors((args[0], args[2:]))), _marked(args[0])
        if name in MAY_MIX:
            return func(*args, **kwargs)
        if there and any(not _marked(each) and each.dim() for each in tensors):
            raise WrongDevice(f"{name} is given tensors on both {self.device} and the CPU")
        if kwargs.get("device") is not None and (there := self._is_there(kwargs["device"])):
            kwargs["device"] = CPU
        if there and kwargs.get("generator") is not None:
            raise WrongDevice(f"{name} is given a CPU generator for {self.device}")
        result = func(*args, **kwargs)
        return self._mark(result) if there else result

    def _attribute(self, func, tensor):
        name, value = func.__self__.__name__, func(tensor)
        if not _marked(tensor):
            return value
        answers = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
        return answers[name] if name in answers else self._mark(value)

    def _moved(self, name, tensor, *args, copy=False, **kwargs):
        if name in ("cpu", "cuda"):
            args = (name,)
        if args and isinstance(other := args[0], Tensor):
            args = (self.device if _marked(other) else CPU, other.dtype)
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        if device == META:  # as libraries build a network before they load it
            return tensor.to(*args, **kwargs)
        there = _marked(tensor) if device is None else self._is_there(device)
        copy, layout = copy or there != _marked(tensor), layout or torch.preserve_format
        result = tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout)
        return self._mark(result) if there else result

    def _is_there(self, device):
        if (device := torch.device(device)) not in (CPU, META, self.device):
            raise WrongDevice(f"{device} is used, and the model is on {self.device}")
        return device == self.device

    def _mark(self, result):
        self.calls += 1
        for tensor in _tensors(result):
            if tensor.dtype == torch.float64 and self.device.type == "mps":
                raise WrongDevice("mps has no float64")
            tensor.untyped_storage().on_gpu = True
        return result


def _marked(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _tensors(each)
