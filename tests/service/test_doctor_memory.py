"""`dyme doctor` warns of a model that cannot fit its GPU, before any weights are downloaded."""

import json
from types import SimpleNamespace

import pytest
import torch

from dyme.models.options import LoadOptions
from dyme_service.doctor import memory
from tests.engine.hub import hub
from tests.service.test_doctor import doctor, in_an_empty_folder  # noqa: F401

GB = 10**9


@pytest.mark.parametrize(
    ("weights", "card", "expected"),
    [
        ("auto", 24, "The model may not fit. Give --weights fp8"),
        ("fp8", 18, "New concepts may stay blocked. Give a smaller GGUF file"),
        ("fp8", 22, ""),
    ],
)
def test_flux_on_the_hub_is_weighed_by_its_config(tmp_path, weights, card, expected):
    (configs := tmp_path / "flux" / "transformer").mkdir(parents=True)
    (configs / "config.json").write_text('{"guidance_embeds": true}')  # The defaults are FLUX.1's.
    index = {"_class_name": "FluxPipeline", "transformer": ["diffusers", "FluxTransformer2DModel"]}
    (configs.parent / "model_index.json").write_text(json.dumps(index))
    with hub(tmp_path / "cache", {"some/flux": configs.parent}):
        found = memory.check_memory(LoadOptions(weights=weights), "some/flux", card * GB)
    assert found.verdict == ("warn" if expected else "ok") and expected in found.text


def test_the_command_weighs_the_model_only_on_a_gpu(monkeypatch):
    assert "memory" not in doctor("--device", "cpu")
    monkeypatch.setattr(memory, "choose_device", lambda *_, **__: torch.device("cuda"))
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=GB)
    )
    assert doctor("--device", "cpu", "--weights", "fp8")["memory"].startswith(
        "warn The card has 1.0"
    )
