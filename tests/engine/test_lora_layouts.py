"""LoRA files as each trainer writes them, against the same changes merged by hand.

The original models' layer names are checked against diffusers' converters of whole checkpoints.
"""

import copy
import json

import numpy as np
import pytest
import safetensors.torch
import torch
from diffusers import FluxTransformer2DModel, SD3Transformer2DModel
from diffusers.loaders import single_file_utils as converters
from torch import nn

from benchmarks.engine.baselines import Plain
from benchmarks.engine.random_weights import family_of, random_pipeline
from benchmarks.engine.shapes import FEW_WORDS, SHAPES, small
from benchmarks.engine.transformer_shapes import TRANSFORMERS, random_transformer, tiny
from dyme.engine.engine import Engine
from dyme.errors import BadRequest
from dyme.models.lora_files import load_style, read_lora
from dyme.request import StyleLora
from dyme_adapters.peft_format import CONFIG, WEIGHTS
from tests.adapters.test_other_tools import assert_same, changes, loaded_by_diffusers
from tests.engine.bench import ask, distance
from tests.engine.single_file import _unet_key

RANK, ALPHA = 2, 3.0
KOHYA, PEFT = ("lora_down", "lora_up"), ("lora_A", "lora_B")


def layers_of(network):
    kinds = nn.Linear | nn.Conv2d
    return {path: m.weight for path, m in network.named_modules() if isinstance(m, kinds)}


def random_factors(shape):
    down = torch.randn(RANK, *shape[1:]) / np.prod(shape[1:]) ** 0.5
    return down, torch.randn(shape[0], RANK, *[1] * (len(shape) - 2)) / 8


def stored(name, pair, sides=KOHYA):
    tensors = {f"{name}.{side}.weight": matrix for side, matrix in zip(sides, pair, strict=True)}
    return tensors | {f"{name}.alpha": torch.tensor(ALPHA)}


def spelled(prefix, path):
    """A prefix that ends in an underscore is kohya's, whose names have no dots."""
    return prefix + (path.replace(".", "_") if prefix.endswith("_") else path)


def product(down, up):
    return up.float().flatten(1) @ down.float().flatten(1)


# The prefix of the denoiser's keys, and then of each text encoder's.
LAYOUTS = {
    "OneTrainer": ("flux-dev", KOHYA, "lora_transformer_", "lora_te1_", "lora_te2_"),
    "kohya's T5": ("flux-dev", KOHYA, None, "lora_te1_", "lora_te3_"),
    "kohya's encoders": ("sd3", KOHYA, None, "lora_te1_", "lora_te2_", "lora_te3_"),
    "diffusers' T5": ("flux-dev", PEFT, "transformer.", "text_encoder.", "text_encoder_2."),
    "a PeftModel, saved by a pipeline": ("sd3", PEFT, "transformer.base_model.model."),
    "diffusers' paths, kohya's factors": ("flux-dev", KOHYA, "transformer."),
    "ComfyUI, FLUX": (
        "flux-dev",
        KOHYA,
        None,
        *(f"text_encoders.{name}.transformer." for name in ("clip_l", "t5xxl")),
    ),
    "ComfyUI, SD3": (
        "sd3",
        PEFT,
        "diffusion_model.",
        *(f"text_encoders.{name}.transformer." for name in ("clip_l", "clip_g", "t5xxl")),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_draws_what_the_merged_weights_draw(bench_of, tmp_path, layout):
    family, sides, *prefixes = LAYOUTS[layout]
    bench, tensors = bench_of(family), {}
    merged = copy.deepcopy(bench.plain.pipeline)
    merged.scheduler = bench.plain.own
    torch.manual_seed(0)
    parts = ("transformer", "text_encoder", "text_encoder_2", "text_encoder_3")
    for part, prefix in zip(parts, prefixes, strict=False):
        for path, weight in layers_of(merged.components[part]).items() if prefix else ():
            pair = random_factors(weight.shape)
            weight.data += 0.7 * ALPHA / RANK * product(*pair).view_as(weight)
            published = path.replace("encoder.layers.", "text_model.encoder.layers.")
            published = published.replace("text_model.text_model.", "text_model.")
            tensors |= stored(spelled(prefix, published), pair, sides)
    safetensors.torch.save_file(tensors, tmp_path / "ink.safetensors")

    engine = Engine(bench.model, bench.store, loras=tmp_path)
    (run,) = engine.run_all([(ask(loras=(StyleLora("ink", 0.7),)), bench.erasure())])
    assert distance(bench.image(run), Plain(merged, **bench.plain.defaults)(ask())) <= 1
    assert distance(bench.image(run), bench.draw(ask())) > 4


def sd3_original():
    """SD3.5 Medium's layers, 32 wide. The first block has two attentions."""
    shape = tiny(TRANSFORMERS["sd3"])
    pipeline = random_transformer(shape)
    pipeline.transformer = SD3Transformer2DModel(**shape.transformer, dual_attention_layers=(0,))
    shapes = {"x_embedder.proj": (32, 16, 2, 2), "context_embedder": (32, 80)}
    shapes |= {"t_embedder.mlp.0": (32, 256), "t_embedder.mlp.2": (32, 32)}
    shapes |= {"y_embedder.mlp.0": (32, 64), "y_embedder.mlp.2": (32, 32)}
    shapes |= {"final_layer.linear": (64, 32), "final_layer.adaLN_modulation.1": (64, 32)}
    whole = {"attn.proj": (32, 32), "mlp.fc1": (128, 32), "mlp.fc2": (32, 128)}
    for block, (modulations, own) in {
        "0.x_block": (9, whole | {"attn2.qkv": (96, 32), "attn2.proj": (32, 32)}),
        "0.context_block": (6, whole),
        "1.x_block": (6, whole),
        "1.context_block": (2, {}),
    }.items():
        own = own | {"attn.qkv": (96, 32), "adaLN_modulation.1": (32 * modulations, 32)}
        shapes |= {f"joint_blocks.{block}.{name}": each for name, each in own.items()}
    return pipeline, shapes, converters.convert_sd3_transformer_checkpoint_to_diffusers


def flux_original():
    """One block of each kind, with no weights, at the width that diffusers' converter assumes."""
    pipeline, wide = random_transformer(tiny(TRANSFORMERS["flux-dev"])), 3072
    with torch.device("meta"):
        sizes = {"num_layers": 1, "num_single_layers": 1, "guidance_embeds": True}
        pipeline.transformer = FluxTransformer2DModel(**sizes)
    widths = {"img_in": 1, "txt_in": 1, "final_layer.adaLN_modulation.1": 2}
    for name in ("time", "vector", "guidance"):
        widths |= {f"{name}_in.in_layer": 1, f"{name}_in.out_layer": 1}
    for name, width in {
        "attn.qkv": 3,
        "attn.proj": 1,
        "mlp.0": 4,
        "mlp.2": 1,
        "mod.lin": 6,
    }.items():
        widths |= {f"double_blocks.0.{side}_{name}": width for side in ("img", "txt")}
    for name, width in {"linear1": 7, "linear2": 1, "modulation.lin": 3}.items():
        widths[f"single_blocks.0.{name}"] = width
    # Only outputs are split or reordered, so three inputs do for every layer.
    shapes = {name: (width * wide, 3) for name, width in widths.items()}
    shapes["final_layer.linear"] = 64, 3
    return pipeline, shapes, converters.convert_flux_transformer_checkpoint_to_diffusers


def sdxl_original():
    pipeline = random_pipeline(small(SHAPES["sdxl"], FEW_WORDS))
    layers = layers_of(unet := pipeline.unet)
    names = {path: _unet_key(f"{path}.weight", unet).removesuffix(".weight") for path in layers}

    def convert(weights):
        return {f"{path}.weight": weights[f"{name}.weight"] for path, name in names.items()}

    return pipeline, {names[path]: weight.shape for path, weight in layers.items()}, convert


class Checkpoint(dict):
    """Weights, with zeros for the biases and norms that a converter also asks for."""

    def pop(self, key):
        return self.get(key, torch.zeros(len(self.get(key.replace(".bias", ".weight"), "."))))


@pytest.fixture(scope="module", params=[sd3_original, flux_original, sdxl_original])
def original(request):
    pipeline, shapes, convert = request.param()
    torch.manual_seed(0)
    pairs = {name: random_factors(shape) for name, shape in shapes.items()}
    deltas = {f"{name}.weight": ALPHA / RANK * product(*pair) for name, pair in pairs.items()}
    converted = convert(Checkpoint(deltas))
    denoiser = pipeline.components.get("unet") or pipeline.transformer
    return pipeline, pairs, {path: converted[f"{path}.weight"] for path in layers_of(denoiser)}


@pytest.mark.parametrize(
    ("prefix", "sides"),
    [("lora_unet_", KOHYA), ("diffusion_model.", PEFT), ("model.diffusion_model.", KOHYA)],
)
def test_the_original_models_names_reach_every_layer_that_diffusers_converts_them_to(
    original, tmp_path, prefix, sides
):
    pipeline, pairs, expected = original
    tensors = {}
    for name, pair in pairs.items():
        tensors |= stored(spelled(prefix, name), pair, sides)
    safetensors.torch.save_file(tensors, file := tmp_path / "ink.safetensors")
    layers = read_lora(file, family_of(pipeline))
    ours = {path: product(*map(torch.tensor, pair)) for path, pair in layers.items()}
    torch.testing.assert_close(ours, expected)


def test_an_xlabs_file_changes_the_weights_as_it_does_in_diffusers(bench_of, tmp_path):
    bench, file = bench_of("flux-dev"), tmp_path / "xlabs.safetensors"
    shapes = {"single_blocks.0.processor.qkv_lora": (96, 32)}
    shapes["single_blocks.0.processor.proj_lora"] = 32, 160
    for side in "12":
        shapes[f"double_blocks.1.processor.qkv_lora{side}"] = 96, 32
        shapes[f"double_blocks.1.processor.proj_lora{side}"] = 32, 32
    tensors = {
        f"{name}.{side}.weight": matrix
        for name, shape in shapes.items()
        for side, matrix in zip(("down", "up"), random_factors(shape), strict=True)
    }
    safetensors.torch.save_file(tensors, file)
    ours = changes(read_lora(file, bench.model))
    assert len(ours) == 12
    assert_same(ours, loaded_by_diffusers(bench.plain.pipeline, file))


QUERY = "transformer_blocks.0.attn.to_q"


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.bfloat16])
@pytest.mark.parametrize("by_peft", [False, True])
def test_float8_and_bfloat16_factors_are_read_exactly(bench_of, tmp_path, dtype, by_peft):
    down, up = (matrix.to(dtype) for matrix in random_factors((32, 32)))
    tensors = stored(f"base_model.model.{QUERY}", (down, up), PEFT)
    if by_peft:
        del tensors[f"base_model.model.{QUERY}.alpha"]
        (tmp_path / CONFIG).write_text(json.dumps({"peft_type": "LORA", "lora_alpha": ALPHA}))
    safetensors.torch.save_file(tensors, tmp_path / WEIGHTS)
    layers = read_lora(tmp_path if by_peft else tmp_path / WEIGHTS, bench_of("sd3").model)
    assert_same(changes(layers), {QUERY: ALPHA / RANK * product(down, up)})


def test_a_small_alpha_does_not_underflow_in_float16(bench_of, tmp_path):
    down, up = torch.ones(128, 32).half(), torch.full([32, 128], 2**-20).half()
    safetensors.torch.save_file(stored(QUERY, (down, up)), file := tmp_path / "ink.safetensors")
    assert (changes(read_lora(file, bench_of("sd3").model))[QUERY] == ALPHA * 2**-20).all()


def test_the_unchanged_biases_of_an_extracted_lora_are_no_reason_to_refuse(bench_of, tmp_path):
    tensors = stored(QUERY, random_factors((32, 32))) | {f"{QUERY}.diff_b": torch.zeros(32)}
    safetensors.torch.save_file(tensors, file := tmp_path / "ink.safetensors")
    assert read_lora(file, bench_of("sd3").model).keys() == {QUERY}


FUSED = "lora_unet_joint_blocks_1_x_block_attn_qkv"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({f"{FUSED}.diff_b": torch.ones(96)}, "diff_b, which is no LoRA factor"),
        ({f"{FUSED}.lora_mid.weight": torch.ones(2, 2)}, "lora_mid.weight, which is no LoRA"),
        ({f"{FUSED}.lora_up.scale_weight": torch.ones(1)}, "scale_weight, which is no LoRA"),
        ({f"{FUSED}.lora_up.weight": torch.ones(96, 2, dtype=torch.int8)}, "quantized"),
        ({f"{FUSED}.lora_up.weight": torch.ones(96, 3)}, "differ in rank"),
        ({f"{FUSED}.lora_up.weight": torch.ones(96)}, "differ in rank"),
        ({f"{FUSED}.lora_up.weight": torch.ones(64, 2)}, "wrong shape at .*to_v"),
        ({f"{FUSED}.lora_up.weight": torch.ones(128, 2)}, "wrong shape at .*to_v"),
        ({f"{FUSED}.lora_B.weight": torch.ones(96, 2)}, "twice"),
        ({f"{FUSED}.alpha": torch.ones(2)}, "not one number"),
        ({f"{FUSED}.alpha": torch.tensor(torch.nan)}, "not numbers"),
        ({f"{QUERY}.alpha": torch.tensor(1.0)}, f"no lora_down factor for {QUERY}"),
        (stored("lora_unet_double_blocks_0_img_attn_proj", random_factors((32, 32))), "no layer"),
    ],
)
def test_a_tensor_that_cannot_be_applied_refuses_the_file(bench_of, tmp_path, change, cause):
    tensors = stored(FUSED, random_factors((96, 32))) | change
    safetensors.torch.save_file(tensors, file := tmp_path / "ink.safetensors")
    with pytest.raises(BadRequest, match=f'"ink", which cannot run: .*{cause}'):
        load_style("ink", file, bench_of("sd3").model)
