"""`dyme adapters import`, on the demo model and a fine-tune of it."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from diffusers.utils import convert_state_dict_to_kohya
from typer.testing import CliRunner

from dyme import DymeError, demo
from dyme_adapters.peft_format import DIFFUSERS_WEIGHTS
from dyme_cli.main import app

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
UNJUDGED = ("--judge", "none", "--store", "new")


@pytest.fixture(autouse=True)
def exported(tmp_path, monkeypatch):
    """The released code's adapters for a brand and its zebra, in ./export."""
    monkeypatch.chdir(tmp_path)
    dyme("export", "--store", shutil.copytree(RELEASED / "data/store", "old"), "--out", "export")


def dyme(*words):
    return CliRunner().invoke(app, ["adapters", *map(str, words)], catch_exceptions=False).stdout


def release(store):
    (only,) = json.loads(dyme("list", "--json", "--store", store))
    return only


def digests(store):
    return {id: entry["digest"] for id, entry in release(store)["entries"].items()}


@pytest.mark.parametrize("export", [RELEASED / "export", "export"])
def test_an_export_of_this_version_or_the_released_one_imports_as_the_same_files(export):
    dyme("import", export, *UNJUDGED)
    assert digests("new") == digests("old")


def test_a_release_is_carried_over_to_a_fine_tune_and_each_adapter_is_verified(judge, monkeypatch):
    weights = Path(shutil.copytree(demo.MODEL, "tuned"), "unet/diffusion_pytorch_model.safetensors")
    tensors = safetensors.torch.load(weights.read_bytes())
    safetensors.torch.save_file({key: 1.002 * each for key, each in tensors.items()}, weights)
    monkeypatch.setattr("dyme.bank.bank_names", lambda facts: [*judge.backgrounds])  # saves a bank
    dyme("import", "export", "--model", "tuned", "--store", "new", "--steps", 6)

    old, new = release("old"), release("new")
    assert (
        new["fingerprint"] != old["fingerprint"] and new["entries"].keys() == old["entries"].keys()
    )
    zebra = new["entries"]["paddock/zebra"]
    assert (zebra["kind"], zebra["recipe"]) == ("object", "instant")
    assert zebra["verification"]["shown_before"] > zebra["verification"]["shown_after"] == 0


def test_a_kohya_file_is_imported_for_the_concept_that_is_named():
    tensors = safetensors.torch.load_file(f"export/paddock/zebra/{DIFFUSERS_WEIGHTS}")
    safetensors.torch.save_file(kohya := convert_state_dict_to_kohya(tensors), "a.safetensors")
    with pytest.raises(DymeError, match=r"a\.safetensors does not say"):
        dyme("import", "a.safetensors", *UNJUDGED)
    dyme("import", "a.safetensors", "--concept", "zebra", *UNJUDGED)
    assert digests("new").keys() == {"zebra"}

    other = "lora_unet_mid_block_attentions_0_proj_in"
    kohya |= {f"{other}.lora_{side}.weight": torch.ones(4, 4) for side in ("down", "up")}
    safetensors.torch.save_file(kohya, "b.safetensors")
    with pytest.raises(DymeError, match=r"b\.safetensors.*proj_in"):
        dyme("import", "b.safetensors", "--concept", "horse", *UNJUDGED)
    with pytest.raises(DymeError, match="both for"):
        dyme("import", "a.safetensors", "b.safetensors", "--concept", "zebra", *UNJUDGED)
    assert digests("new").keys() == {"zebra"}


def test_adapters_for_what_is_no_longer_listed_are_named_and_hold_up_no_other():
    Path("list.txt").write_text("Paddock\n")
    with pytest.raises(DymeError, match="paddock/zebra, which is not listed"):
        dyme("import", "export", "export/paddock", "--concepts", "list.txt", *UNJUDGED)
    assert digests("new").keys() == {"paddock"}
