"""`dyme doctor` warns of a model that cannot fit its GPU, before any weights are downloaded."""

import json
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import save_file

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


def test_the_advice_names_only_what_would_help(tmp_path):
    found = memory.check_memory(LoadOptions(weights="fp8"), "demo", GB)
    assert found.text.endswith("may not fit. Use a larger card.")  # A U-Net has no GGUF form.

    weight = torch.ones(64, 64, dtype=torch.float8_e4m3fn)
    save_file({"double_blocks.0.img_attn.qkv.weight": weight}, file := tmp_path / "a.safetensors")
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "model_index.json").write_text('{"_class_name": "FluxPipeline"}')
    assert "Give a smaller GGUF file" in memory.check_memory(LoadOptions(), str(file), GB).text


def test_the_command_weighs_the_model_only_on_a_gpu(monkeypatch):
    assert "memory" not in doctor("--device", "cpu")
    monkeypatch.setattr(memory, "choose_device", lambda *_, **__: torch.device("cuda"))
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=GB)
    )
    assert doctor("--device", "cpu", "--weights", "fp8")["memory"].startswith(
        "warn The card has 1.0"
    )
