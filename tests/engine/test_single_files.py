"""Single files in their publishers' layouts: every tensor is used, or the file is refused."""

import copy
import json
import shutil
from dataclasses import replace

import diffusers
import numpy as np
import pytest
import torch
from diffusers import DiffusionPipeline
from transformers import CLIPTextConfig

from benchmarks.engine.baselines import Plain
from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import FEW_WORDS, SD1, SD2, small
from dyme.models.checkpoint import BadModel, read_pipeline
from dyme.models.formats import sd2
from dyme.models.formats.sd2 import predicts_noise
from dyme.models.loading import borrow_model, load_model
from dyme.models.options import LoadOptions
from dyme_adapters.errors import DymeError
from tests.engine.bench import Bench, ask, distance
from tests.engine.hub import hub
from tests.engine.single_file import DENOISER, T5, configs_beside, original_tensors, save
from tests.engine.test_families import defaults

REQUEST = ask(steps=2, width=32, height=32)
CLIP_L = "text_encoders.clip_l.transformer."
LAYOUT = "dyme.models.formats.single_file.infer_diffusers_model_type"


@pytest.fixture(autouse=True)
def narrow_flux(monkeypatch):
    """diffusers splits a single block's weight by FLUX.1's true width, where ours is 32."""
    split, true = torch.split, (3072, 3072, 3072, 12288)
    narrow = (32, 32, 32, 128)
    monkeypatch.setattr(
        torch, "split", lambda x, n, dim=0: split(x, narrow if n == true else n, dim)
    )


@pytest.fixture
def load(tmp_path):
    """Saves the tensors as a file, with the configs of `folder` beside it, and loads that."""

    def run(tensors, folder=None, metadata=None, dtype="float32"):
        file = save(tensors, tmp_path / "tuned.safetensors", metadata)
        if folder:
            configs_beside(file, folder)
        return Bench(load_model(str(file), LoadOptions(dtype, "cpu")), None, tmp_path / "store")

    return run


def without(tensors, *parts):
    return {key: each for key, each in tensors.items() if not any(p in key for p in parts)}


@pytest.mark.parametrize("family", ["flux-dev", "sd3"])
@pytest.mark.parametrize("lost", [(), ("encoder.embed_tokens",)], ids=["both", "shared"])
def test_an_all_in_one_file_is_the_same_model_as_its_folder(bench_of, load, tmp_path, family, lost):
    bench = bench_of(family)
    pipeline = copy.deepcopy(bench.plain.pipeline)
    if family == "sd3":  # Its CLIP-L is not projected.
        torch.nn.init.eye_(pipeline.text_encoder.text_projection.weight)
    pipeline.save_pretrained(folder := tmp_path / "folder")
    never_read = {  # ComfyUI saves these.
        "text_encoders.t5xxl.logit_scale": torch.ones(()),
        f"{CLIP_L}text_projection.weight": torch.zeros(32, 32),
    }
    loaded = load(without(original_tensors(pipeline), *lost) | never_read, bench.folder)
    encode = loaded.model.text.encode
    assert encode(["a fox"]).states.equal(encode(["a fox"]).states)
    from_folder = load_model(str(folder), LoadOptions("float32", "cpu"))
    assert loaded.model.facts.fingerprint == from_folder.facts.fingerprint
    assert distance(loaded.draw(REQUEST), Plain(pipeline, **bench.plain.defaults)(REQUEST)) <= 1


def test_a_borrowed_t5_with_untied_embeddings_has_the_folders_fingerprint(bench_of):
    bench = bench_of("flux-dev")
    pipeline = copy.deepcopy(bench.plain.pipeline)
    t5 = pipeline.text_encoder_2
    for device in ("cpu", "meta"):  # as from_single_file leaves it, with the weight and without
        t5.encoder.embed_tokens.weight = own = torch.nn.Parameter(t5.shared.weight.to(device) * 1)
        facts = borrow_model(pipeline, LoadOptions()).facts
        assert facts.fingerprint == bench.model.facts.fingerprint
        assert t5.encoder.embed_tokens.weight is own
    t5.encoder.final_layer_norm.to("meta")
    with pytest.raises(DymeError, match=r"no weights for text_encoder_2\.encoder\.final_layer"):
        borrow_model(pipeline, LoadOptions())


def test_sd3_loads_without_t5_from_a_file_and_from_a_folder(bench_of, load, tmp_path, monkeypatch):
    bench = bench_of("sd3")
    whole = copy.deepcopy(bench.plain.pipeline)
    torch.nn.init.eye_(whole.text_encoder.text_projection.weight)
    pipeline = type(whole)(**whole.components | {"text_encoder_3": None, "tokenizer_3": None})
    pipeline.save_pretrained(tmp_path / "folder")
    monkeypatch.setattr(LAYOUT, lambda _: "sd3")
    base = "stabilityai/stable-diffusion-3-medium-diffusers"
    with hub(tmp_path / "cache", {base: bench.folder}):
        DiffusionPipeline.download(base)  # A T5 in the cache must not join the model.
        loaded = load(without(original_tensors(whole), T5, f"{CLIP_L}text_projection"))
    from_folder = load_model(str(tmp_path / "folder"), LoadOptions("float32"))
    assert loaded.model.facts.fingerprint == from_folder.facts.fingerprint
    assert distance(loaded.draw(REQUEST), Plain(pipeline)(REQUEST)) <= 1


def test_a_flux_file_takes_the_parts_that_it_lacks_from_its_base_model(bench_of, load, tmp_path):
    bench, base = bench_of("flux-dev"), "black-forest-labs/FLUX.1-dev"
    pipeline = copy.deepcopy(bench.plain.pipeline)
    pipeline.transformer.proj_out.weight.data *= 2
    tensors = {
        key.removeprefix(DENOISER).replace("_norm.scale", "_norm.weight"): each  # as ComfyUI saves
        for key, each in original_tensors(pipeline).items()
        if key.startswith(DENOISER)
    }
    gated = f"gated repository {base}. Accept its licence"
    with hub(tmp_path / "cache", {}, [base]), pytest.raises(BadModel, match=gated):
        load(tensors)
    with hub(tmp_path / "cache", {base: bench.folder}) as downloads:
        tuned = load(tensors)
    assert not [name for name in downloads if name.startswith("transformer/diffusion")]
    assert distance(tuned.draw(REQUEST), Plain(pipeline)(REQUEST)) <= 1


def test_a_transformer_with_diffusers_keys_loads_beside_its_base_model(bench_of, load, tmp_path):
    bench = bench_of("flux-dev")
    shutil.copytree(bench.folder, tmp_path / "tuned", ignore=shutil.ignore_patterns("transformer"))
    loaded = load(bench.plain.pipeline.transformer.state_dict(), bench.folder)
    assert loaded.model.facts.fingerprint == bench.model.facts.fingerprint


def quantized(tensors, scale="weight_scale", dtype=torch.float8_e4m3fn, rows=False):
    """The file with its blocks' matrices in scaled fp8, and the weights that this stands for."""
    stored, meant = dict(tensors), dict(tensors)
    for key, weight in tensors.items():
        if key.startswith((DENOISER, T5)) and "block" in key and weight.ndim == 2:
            peak = weight.abs().amax(1, keepdim=True) if rows else weight.abs().max()
            stored[key] = (weight * 448 / peak).to(dtype)
            stored[key.removesuffix("weight") + scale] = peak / 448
            meant[key] = stored[key].float() * (peak / 448)
    return stored, meant


def json_tensor(**fields):
    return torch.tensor(list(json.dumps(fields).encode()), dtype=torch.uint8)


QKV = f"{DENOISER}double_blocks.0.img_attn.qkv"
OLDER = {f"{part}scaled_fp8": torch.zeros(0, dtype=torch.float8_e4m3fn) for part in (DENOISER, T5)}
NEWER = {f"{QKV}.comfy_quant": json_tensor(format="float8_e5m2")}


@pytest.mark.parametrize(
    ("options", "extras", "dtype"),
    [
        ({"scale": "scale_weight"}, OLDER | {f"{QKV}.scale_input": torch.tensor(3.0)}, "float32"),
        ({"dtype": torch.float8_e5m2}, NEWER | {f"{QKV}.input_scale": torch.ones(())}, "bfloat16"),
        ({"rows": True}, {}, "float32"),
    ],
)
def test_scaled_fp8_is_the_model_that_it_stands_for(bench_of, load, options, extras, dtype):
    bench = bench_of("flux-dev")
    stored, meant = quantized(original_tensors(bench.plain.pipeline), **options)
    expected = load(meant, bench.folder).model.facts.fingerprint
    loaded = load(stored | extras, bench.folder, dtype=dtype)
    assert loaded.model.facts.fingerprint == expected != bench.model.facts.fingerprint
    assert distance(loaded.draw(REQUEST), bench.plain(REQUEST)) < 40


def test_plain_fp8_is_widened(bench_of, load):
    def widened(model):
        linear = {f"{path}.weight": layer.weight for path, layer in model.layers.items()}
        return model.denoiser.state_dict() | linear

    bench = bench_of("sd3")
    stored = {
        k: v.to(torch.float8_e4m3fn) for k, v in original_tensors(bench.plain.pipeline).items()
    }
    expected = load({key: each.float() for key, each in stored.items()}, bench.folder)
    weights, image = copy.deepcopy(widened(expected.model)), expected.draw(REQUEST)
    loaded = load(stored, bench.folder)
    torch.testing.assert_close(widened(loaded.model), weights, rtol=0, atol=0)
    assert distance(loaded.draw(REQUEST), image) <= 1  # Rounding depends on memory alignment.


@pytest.mark.parametrize(
    ("change", "header", "cause"),
    [
        ({f"{QKV}.comfy_quant": json_tensor(format="mxfp8")}, None, "quantised as mxfp8"),
        ({}, {"format": "int8_tensorwise", "convrot": True}, "int8_tensorwise with ConvRot"),
        ({f"{QKV}.weight.quant_state.bitsandbytes__nf4": torch.ones(1)}, None, "bitsandbytes NF4"),
        ({f"{QKV}.weight": torch.ones(96, 32, dtype=torch.int8)}, None, "as int8 in model"),
        ({f"{QKV}.weight_scale": torch.ones(3, 2)}, None, "block-scaled fp8"),
        ({f"{QKV}.weight_scale": None}, None, "qkv.weight has lost its scale"),
        ({f"{QKV}.pre_quant_scale": torch.ones(32)}, None, "no place for .*qkv.pre_quant_scale"),
        ({f"{QKV}.bias": None}, None, "no weights for transformer.double_blocks.0.img_attn.qkv.b"),
        ({f"{T5}encoder.final_layer_norm.weight": None}, None, "text_encoder_2.encoder.final_l"),
        ({f"{CLIP_L}text_model.final_layer_norm.bias": None}, None, "for text_encoder.final_layer"),
        ({f"{T5}encoder.block.9.layer.0.layer_norm.weight": torch.ones(1)}, None, "block.9"),
        ({"vae.decoder.refiner.weight": torch.ones(1)}, None, "vae has no place for .*refiner"),
        ({"edm_vpred.sigma_max": torch.ones(1)}, None, "no place for the tensor edm_vpred"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_refused_with_the_cause(
    bench_of, load, change, header, cause
):
    bench = bench_of("flux-dev")
    tensors = quantized(original_tensors(bench.plain.pipeline))[0] | change
    metadata = header and {"_quantization_metadata": json.dumps({"layers": {QKV: header}})}
    with pytest.raises(BadModel, match=cause):
        load(
            {key: each for key, each in tensors.items() if each is not None}, bench.folder, metadata
        )


def test_a_file_with_no_denoiser_is_refused_as_that(load):
    with pytest.raises(BadModel, match="holds no denoiser"):
        load({"decoder.conv_in.weight": torch.ones(1)})


def test_a_file_with_no_transformer_is_refused_beside_a_whole_folder(bench_of, load, tmp_path):
    bench = bench_of("sd3")
    shutil.copytree(bench.folder, tmp_path / "tuned")
    with pytest.raises(BadModel, match="no weights for its transformer"):
        load(without(original_tensors(bench.plain.pipeline), DENOISER))


def test_an_lcm_file_keeps_its_guidance_embedding(bench_of, load):
    shape = small(SD1, FEW_WORDS)
    pipeline = random_pipeline(replace(shape, unet=shape.unet | {"time_cond_proj_dim": 8}))
    loaded = load(original_tensors(pipeline), bench_of("sd1", FEW_WORDS).folder)
    assert loaded.model.facts.embeds_guidance
    assert distance(loaded.draw(REQUEST), Plain(pipeline)(REQUEST)) <= 1


def test_clips_older_keys_are_read_only_where_a_file_lacks_the_newer(bench_of, load):
    bench = bench_of("sd1", FEW_WORDS)
    newer = original_tensors(bench.plain.pipeline)
    older = {key.replace("text_model.", ""): each for key, each in newer.items()}
    for tensors in (older, {key: each + 1 for key, each in older.items()} | newer):
        assert load(tensors, bench.folder).model.facts.fingerprint == bench.model.facts.fingerprint


def test_what_training_and_merging_leave_in_a_file_is_passed_over(bench_of, load):
    bench = bench_of("sd1", FEW_WORDS)
    leftovers = """betas alphas_cumprod_prev sqrt_recipm1_alphas_cumprod posterior_mean_coef1 logvar
        model_ema.decay first_stage_model.loss.logvar denoiser.sigmas cond_stage_model.logit_scale
        cond_stage_model.transformer.text_model.embeddings.position_ids epoch ddim_sigmas
        lora_te_text_model_encoder_layers_0_mlp_fc1.alpha control_model.zero_convs.0.0.bias"""
    tensors = original_tensors(bench.plain.pipeline) | dict.fromkeys(
        leftovers.split(), torch.ones(1)
    )
    assert load(tensors, bench.folder).model.facts.fingerprint == bench.model.facts.fingerprint
    with pytest.raises(BadModel, match=r"unet has no place for .*time_embed\.cond_proj"):
        load(tensors | {f"{DENOISER}time_embed.cond_proj.weight": torch.ones(1)}, bench.folder)


@pytest.mark.parametrize(
    ("markers", "metadata", "expected"),
    [
        ((), {"modelspec.prediction_type": "epsilon"}, ("pndm", "epsilon", False)),
        ((), {"modelspec.prediction_type": "v"}, ("pndm", "v_prediction", False)),
        (("v_pred", "ztsnr"), None, ("ddim", "v_prediction", True)),
    ],
)
def test_a_file_predicts_what_it_declares(bench_of, load, tmp_path, markers, metadata, expected):
    bench = bench_of("sd1", FEW_WORDS)
    tensors = original_tensors(bench.plain.pipeline) | dict.fromkeys(markers, torch.zeros(0))
    with hub(tmp_path / "cache", {"stable-diffusion-v1-5/stable-diffusion-v1-5": bench.folder}):
        model = load(tensors, metadata=metadata).model
    own = model.schedulers.own
    zero_snr = bool(own.alphas_cumprod[-1] == 0)
    assert (model.facts.scheduler, own.config.prediction_type, zero_snr) == expected


def test_sdxl_turbos_file_takes_turbos_configs(bench_of, load, tmp_path, monkeypatch):
    bench, metadata = (
        bench_of("sdxl", FEW_WORDS),
        {"modelspec.architecture": "stable-diffusion-xl-turbo-v1"},
    )
    monkeypatch.setattr(LAYOUT, lambda _: "xl_base")
    with hub(tmp_path / "cache", {"stabilityai/sdxl-turbo": bench.folder}):
        loaded = load(original_tensors(bench.plain.pipeline), metadata=metadata)
    assert loaded.model.facts.fingerprint == bench.model.facts.fingerprint


def teach_to_predict_noise(unet):
    """At the last timestep the latents are all noise, so the best prediction is the input."""
    optimizer = torch.optim.Adam(unet.parameters(), 1e-2)
    for _ in range(20):
        noise = torch.randn(4, 4, 8, 8)
        (unet(noise, 999, torch.randn(4, 2, 32)).sample - noise).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("768-v", (768, "ddim", "v_prediction", "leading")),
        ("base", (512, "pndm", "epsilon", "leading")),
        ("inpainting", (512, "pndm", "epsilon", "leading")),
        ("turbo", (512, "euler", "epsilon", "trailing")),
    ],
)
def test_an_sd2_file_needs_no_hub_and_runs_as_its_variant(
    load, tmp_path, monkeypatch, variant, expected
):
    shape, inpaints = small(SD2), variant == "inpainting"
    shape = replace(
        shape, unet=shape.unet | {"sample_size": 96, "in_channels": 9 if inpaints else 4}
    )
    pipeline = random_pipeline(shape)
    if variant == "base":
        teach_to_predict_noise(pipeline.unet)
    configs = shutil.copytree(sd2.CONFIGS, tmp_path / "configs")
    diffusers.UNet2DConditionModel(**shape.unet | {"in_channels": 4}).save_config(configs / "unet")
    pipeline.vae.save_config(configs / "vae")
    pipeline.text_encoder.config.save_pretrained(configs / "text_encoder")
    monkeypatch.setattr(sd2, "CONFIGS", configs)
    monkeypatch.setattr(LAYOUT, lambda _: "inpainting_v2" if inpaints else "v2")

    prefix = "conditioner.embedders.0.model." if variant == "turbo" else "cond_stage_model.model."
    tensors = original_tensors(pipeline, prefix) | {f"{prefix}text_projection": torch.eye(32)}
    last = {k.replace("resblocks.1.", "resblocks.2."): v for k, v in tensors.items()}
    with hub(tmp_path / "cache", {}):
        model = load(tensors | last).model
    config = model.schedulers.own.config
    found = model.facts.width, model.facts.scheduler, config.prediction_type
    assert (*found, config.timestep_spacing) == expected
    assert model.facts.fingerprint == borrow_model(pipeline, LoadOptions()).facts.fingerprint
    ids = torch.tensor([[49406, 320, 3240, 49407] + [0] * 73])
    torch.testing.assert_close(model.text.read("a fox").states, pipeline.text_encoder(ids)[0])


def test_a_trained_velocity_predictor_is_not_taken_for_a_noise_predictor():
    assert not predicts_noise(read_pipeline("demo", "StableDiffusionPipeline", torch.float32).unet)


def test_the_sd2_configs_are_those_of_the_published_checkpoint(shared):
    published = shared / "data" / "configs" / "sd21"
    index = DiffusionPipeline.load_config(sd2.CONFIGS)
    assert index.items() <= DiffusionPipeline.load_config(published).items()
    for part in ("unet", "vae", "scheduler"):
        kind = getattr(diffusers, index[part][1])
        ours, theirs = (
            defaults(kind) | kind.load_config(f / part) for f in (sd2.CONFIGS, published)
        )
        assert all(np.array_equal(ours[k], v) for k, v in theirs.items() if k[0] != "_")
    ours, theirs = (
        CLIPTextConfig.from_pretrained(folder / "text_encoder").to_dict()
        for folder in (sd2.CONFIGS, published)
    )
    differing = {name for name in theirs if ours.get(name) != theirs[name]}
    assert differing <= {"_name_or_path", "architectures", "dropout", "dtype"}
