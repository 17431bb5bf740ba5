"""Adapters to and from diffusers and kohya, on small models of each Stable Diffusion family."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from diffusers.utils import convert_state_dict_to_kohya

from benchmarks.engine.random_weights import family_of, random_pipeline
from benchmarks.engine.shapes import SHAPES, small
from dyme.models.lora_files import read_lora
from dyme_adapters.adapter import Factors
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.peft_format import DIFFUSERS_WEIGHTS, export_adapter


@pytest.fixture(scope="module")
def xl():
    return random_pipeline(small(SHAPES["sdxl"]))


def changes(layers):
    return {path: up.astype(float) @ down for path, (down, up) in layers.items()}


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for path in ours:
        np.testing.assert_allclose(ours[path], theirs[path], atol=1e-5)


def loaded_by_diffusers(pipeline, file):
    pipeline = copy.deepcopy(pipeline)
    pipeline.load_lora_weights(file, adapter_name="it")
    return {
        path: module.get_delta_weight("it").detach().numpy()
        for path, module in (
            pipeline.components.get("unet") or pipeline.transformer
        ).named_modules()
        if hasattr(module, "lora_A")
    }


def factors(pipeline, *endings, rank=4):
    """Random ones, under diffusers' keys."""
    torch.manual_seed(0)
    return {
        f"unet.{path}.lora_{side}.weight": torch.randn(shape)
        for path, layer in pipeline.unet.named_modules()
        if path.endswith(endings)
        for side, shape in (("A", (rank, layer.in_features)), ("B", (layer.out_features, rank)))
    }


def drawn(pipeline):
    noise = torch.Generator().manual_seed(3)
    return np.asarray(pipeline("a zebra", num_inference_steps=2, generator=noise).images[0], int)


@pytest.mark.parametrize("family", SHAPES)
def test_diffusers_draws_from_an_export_as_from_the_changed_weights(family, adapter, tmp_path):
    pipeline = random_pipeline(small(SHAPES[family]))
    tensors = factors(pipeline, "attn2.to_k", "attn2.to_v") | factors(pipeline, "to_out.0", rank=2)
    layers = {
        key.removeprefix("unet.").removesuffix(".lora_A.weight"): Factors(
            down.numpy(), 0.1 * tensors[key.replace("lora_A", "lora_B")].numpy()
        )
        for key, down in tensors.items()
        if "lora_A" in key
    }
    adapter = replace(adapter, layers=layers)
    export_adapter(adapter, tmp_path / "export")

    merged, bare = copy.deepcopy(pipeline), drawn(pipeline)
    for path, change in changes(adapter.layers).items():
        merged.unet.get_submodule(path).weight.data += torch.tensor(change)
    pipeline.load_lora_weights(tmp_path / "export")
    assert np.abs(drawn(pipeline) - (expected := drawn(merged))).max() <= 1
    assert np.abs(bare - expected).max() > 10
    back = read_lora(tmp_path / "export" / DIFFUSERS_WEIGHTS, family_of(merged))
    assert_same(changes(back), changes(adapter.layers))


@pytest.mark.parametrize("alpha", [None, 10])
def test_a_diffusers_file_changes_the_weights_as_it_does_in_diffusers(xl, tmp_path, alpha):
    layers = {k.removeprefix("unet."): v for k, v in factors(xl, "to_v", "to_out.0").items()}
    config = alpha and {"r": 4, "lora_alpha": alpha, "target_modules": ["to_v", "to_out.0"]}
    xl.save_lora_weights(tmp_path, layers, unet_lora_adapter_metadata=config)
    file = tmp_path / DIFFUSERS_WEIGHTS
    assert_same(changes(read_lora(file, family_of(xl))), loaded_by_diffusers(xl, file))


@pytest.mark.parametrize("numbered_in_a_row", [False, True])
def test_a_kohya_file_changes_the_weights_as_it_does_in_diffusers(xl, tmp_path, numbered_in_a_row):
    tensors = convert_state_dict_to_kohya(factors(xl, "to_k", "to_out.0"))
    tensors |= {key: torch.tensor(1.0) for key in tensors if key.endswith(".alpha")}
    places = {
        "down_blocks_1_attentions_0": "input_blocks_3_1",
        "mid_block_attentions_0": "middle_block_1",
        "up_blocks_0_attentions_0": "output_blocks_0_1",
        "up_blocks_0_attentions_1": "output_blocks_1_1",
    }
    for ours, theirs in places.items() if numbered_in_a_row else ():
        tensors = {key.replace(ours, theirs): tensor for key, tensor in tensors.items()}
    safetensors.torch.save_file(tensors, file := tmp_path / "kohya.safetensors")
    assert_same(changes(read_lora(file, family_of(xl))), loaded_by_diffusers(xl, file))


def test_so_does_a_file_from_before_diffusers_used_peft(xl, tmp_path):
    tensors = {}
    for key, tensor in factors(xl, "to_k", "to_out.0").items():
        key = key.replace(".to_", ".processor.to_").replace("to_out.0", "to_out")
        tensors[key.replace(".lora_A", "_lora.down").replace(".lora_B", "_lora.up")] = tensor
    safetensors.torch.save_file(tensors, file := tmp_path / "old.safetensors")
    assert_same(changes(read_lora(file, family_of(xl))), loaded_by_diffusers(xl, file))


@pytest.mark.parametrize(
    ("stem", "parts", "cause"),
    [
        ("te1_text_model_encoder_layers_0_self_attn_q_proj", "lora_down lora_up", "text encoder"),
        ("unet_middle_block_1_transformer_blocks_0_attn2_to_v", "lora_down lora_up", "twice"),
        ("unet_middle_block_7_proj_in", "lora_down lora_up", "middle_block_7.*no layer of this"),
        ("unet_mid_block_attentions_0_transformer_blocks_0_attn2_to_q", "dora_scale", "in part"),
        ("unet_mid_block_attentions_0_transformer_blocks_0_attn2_to_q", "hada_w1_a", "hada_w1_a"),
        ("unet_mid_block_attentions_0_transformer_blocks_0_attn2_to_q", "lora_down", "lora_up"),
    ],
)
def test_a_file_that_would_apply_only_in_part_is_refused_by_name(xl, tmp_path, stem, parts, cause):
    tensors = convert_state_dict_to_kohya(factors(xl, "to_v"))
    tensors |= {f"lora_{stem}.{part}.weight": torch.ones(4, 4) for part in parts.split()}
    safetensors.torch.save_file(tensors, file := tmp_path / "mixed.safetensors")
    with pytest.raises(AdapterRefused, match=rf"(?s)mixed\.safetensors.*{cause}"):
        read_lora(file, family_of(xl))


def test_a_pickle_is_refused_unread(xl, tmp_path):
    torch.save(factors(xl, "to_v"), file := tmp_path / "lora.bin")
    with pytest.raises(AdapterRefused, match=r"lora\.bin"):
        read_lora(file, family_of(xl))
