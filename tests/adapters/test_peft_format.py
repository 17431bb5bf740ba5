"""Export and import, with real peft on the other side."""

import json

import numpy as np
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from torch import nn

from dyme.models.lora_tensors import read_factors
from dyme_adapters.adapter import Adapter
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.exports import read_listing
from dyme_adapters.peft_format import (
    CONFIG,
    MANIFEST,
    WEIGHTS,
    export_adapter,
    read_manifest,
    reading,
)


def import_adapter(folder, manifest=None):
    with reading(folder):
        layers = read_factors(folder)
    return Adapter(manifest or read_manifest(folder), layers)


def network():
    block = nn.ModuleDict({"to_v": nn.Linear(6, 6), "to_out": nn.Sequential(nn.Linear(6, 6))})
    return nn.ModuleDict({"block": block})


def assert_same_changes(peft, adapter, tolerance=1e-5):
    theirs = {
        path: module.get_delta_weight("default").detach().float().numpy()
        for path, module in peft.base_model.model.named_modules()
        if hasattr(module, "lora_A")
    }
    assert theirs.keys() == adapter.layers.keys()
    for path, (down, up) in adapter.layers.items():
        np.testing.assert_allclose(up @ down, theirs[path], atol=tolerance)


def saved_by_peft(folder, dtype=torch.float32, **options):
    torch.manual_seed(0)
    options = {"r": 4, "lora_alpha": 6, "init_lora_weights": False} | options
    peft = get_peft_model(network(), LoraConfig(target_modules=["to_v", "to_out.0"], **options))
    peft.to(dtype).save_pretrained(folder)
    return peft


def test_peft_loads_an_export_and_what_it_saves_imports_as_the_same_file(adapter, tmp_path):
    export_adapter(adapter, tmp_path / "ours")
    peft = PeftModel.from_pretrained(network(), tmp_path / "ours")
    assert_same_changes(peft, adapter)
    peft.save_pretrained(tmp_path / "theirs")
    assert import_adapter(tmp_path / "theirs", adapter.manifest).to_bytes() == adapter.to_bytes()
    assert import_adapter(tmp_path / "ours").to_bytes() == adapter.to_bytes()


@pytest.mark.parametrize(
    "options",
    [{}, {"use_rslora": True}, {"rank_pattern": {"to_v": 2}, "alpha_pattern": {"to_out.0": 16}}],
)
def test_an_import_is_scaled_as_peft_scales_it(adapter, tmp_path, options):
    peft = saved_by_peft(tmp_path, **options)
    assert_same_changes(peft, import_adapter(tmp_path, adapter.manifest))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_files_import(adapter, tmp_path, dtype):
    peft = saved_by_peft(tmp_path, dtype)
    assert_same_changes(peft, import_adapter(tmp_path, adapter.manifest), tolerance=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"use_dora": True}, "not a plain LoRA"), ({"bias": "all"}, "no LoRA factor")],
)
def test_more_than_a_plain_lora_is_refused_and_not_run_in_part(adapter, tmp_path, options, cause):
    saved_by_peft(tmp_path, **options)
    with pytest.raises(AdapterRefused, match=cause):
        import_adapter(tmp_path, adapter.manifest)


def test_a_folder_that_names_no_concept_asks_for_one(tmp_path):
    saved_by_peft(tmp_path)
    with pytest.raises(AdapterRefused, match="Give --concept"):
        read_listing(tmp_path)


@pytest.mark.parametrize("file", [CONFIG, WEIGHTS, MANIFEST])
@pytest.mark.parametrize("damage", [b"", b"{}", b"7"])
def test_a_damaged_folder_is_refused_by_name(adapter, tmp_path, file, damage):
    export_adapter(adapter, tmp_path)
    (tmp_path / file).write_bytes(damage)
    with pytest.raises(AdapterRefused, match=tmp_path.name):
        import_adapter(tmp_path)


def test_a_manifest_saved_again_by_an_editor_reads_the_same(adapter, tmp_path):
    export_adapter(adapter, tmp_path)
    text = json.dumps(json.loads((tmp_path / MANIFEST).read_text()), indent=1, ensure_ascii=False)
    (tmp_path / MANIFEST).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert import_adapter(tmp_path).manifest == adapter.manifest
