"""Choosing a device, with torch told what a machine's driver would tell it."""

import warnings

import pytest
import torch

from dyme.models.device import choose_device
from dyme_adapters.errors import DymeError


@pytest.fixture
def machine(monkeypatch):
    def build(gpus, complaint=""):
        def is_available():
            if complaint:
                warnings.warn(complaint, stacklevel=1)
            return bool(gpus) and not complaint

        monkeypatch.setattr(torch.cuda, "is_available", is_available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    return build


def test_a_machine_with_no_gpu_runs_on_the_cpu(machine):
    machine(gpus=0)
    assert choose_device() == choose_device("cpu") == torch.device("cpu")


def test_an_old_driver_is_an_error_unless_the_cpu_is_asked_for_or_will_do(machine, caplog):
    machine(gpus=1, complaint="The NVIDIA driver on your system is too old")
    with pytest.raises(DymeError, match=r"(?s)driver on your system is too old.*--device cpu"):
        choose_device()
    assert choose_device("cpu") == choose_device(cpu_will_do=True) == torch.device("cpu")
    assert "too old" in caplog.text


@pytest.mark.parametrize(
    ("gpus", "name", "cause"),
    [
        (0, "cuda", "The GPU cannot be used"),
        (2, "cuda:2", "sees 2 GPU"),
        (0, "mps", "needs a Mac"),
        (1, "gpu", "must be auto, cuda, cuda:N, mps or cpu"),
    ],
)
def test_a_device_that_was_asked_for_and_is_not_there_is_an_error(machine, gpus, name, cause):
    machine(gpus)
    with pytest.raises(DymeError, match=cause):
        choose_device(name, cpu_will_do=True)
