"""Loading a model: its fingerprint, its defaults, its safety checker, and what is refused."""

import json
import re
import shutil
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from diffusers import DiffusionPipeline
from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker
from transformers import CLIPConfig, CLIPImageProcessor

from benchmarks.engine.baselines import Plain
from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import FEW_WORDS, SD1, small
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models.checkpoint import BadModel
from dyme.models.fingerprint import fingerprint
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme.models.stable_diffusion import StableDiffusion
from dyme.request import Request
from tests.engine.bench import Bench, ask, distance
from tests.engine.hub import hub


@pytest.fixture
def bench(bench_of):
    return bench_of("sd1", FEW_WORDS)


@pytest.fixture
def folder(bench, tmp_path):
    return shutil.copytree(bench.folder, tmp_path / "model")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_fingerprint_is_the_same_at_any_path_and_dtype(bench, folder, dtype):
    model = load_model(str(folder), LoadOptions(dtype))
    assert model.dtype == getattr(torch, dtype)
    assert model.facts.fingerprint == bench.model.facts.fingerprint
    (run,) = Engine(model, bench.store).run_all([(ask(steps=1), bench.erasure(bench.targets))])
    assert run.latents.dtype == torch.float32
    assert model.decode([run.latents])[0].image.size == (32, 32)


def test_a_models_fp16_files_have_the_fingerprint_of_its_fp32_files(bench, tmp_path):
    half = DiffusionPipeline.from_pretrained(bench.folder, dtype=torch.float16)
    half.save_pretrained(tmp_path, variant="fp16")
    assert (
        load_model(str(tmp_path), LoadOptions("float32")).facts.fingerprint
        == bench.model.facts.fingerprint
    )


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("variants", [[None], ["fp16"], [None, "fp16"]], ids=str)
def test_a_repository_loads_from_one_variant_whichever_it_has(bench, tmp_path, variants, dtype):
    for variant in variants:
        bench.plain.pipeline.save_pretrained(tmp_path / "repository", variant=variant)
    with hub(tmp_path / "cache", {"some/model": tmp_path / "repository"}) as downloads:
        model = load_model("some/model", LoadOptions(dtype, "cpu"))
    assert model.facts.fingerprint == bench.model.facts.fingerprint
    is_fp16 = dtype == "float16" if len(variants) > 1 else variants == ["fp16"]
    assert {".fp16." in name for name in downloads if name.endswith(".safetensors")} == {is_fp16}


def test_a_repository_that_lacks_a_network_is_refused_with_its_name(folder, tmp_path):
    (folder / "vae" / "diffusion_pytorch_model.safetensors").unlink()
    with hub(tmp_path / "cache", {"some/model": folder}), pytest.raises(BadModel, match="its vae"):
        load_model("some/model", LoadOptions("float32", "cpu"))


def test_the_fingerprint_changes_with_one_weight_of_any_encoder_or_the_unet(bench_of):
    model = bench_of("sdxl", FEW_WORDS).model
    networks = [model.denoiser, *model.text.encoders]
    assert fingerprint(networks) == fingerprint(networks[::-1]) == model.facts.fingerprint
    for network in networks:
        weight = list(network.parameters())[-1].detach().view(-1)
        before = weight[0].item()
        weight[0] += 0.01
        changed = fingerprint(networks)
        weight[0] = before
        assert changed != model.facts.fingerprint


def test_sdxls_vae_stays_in_float32_beside_a_float16_unet(bench_of):
    model = load_model(str(bench_of("sdxl", FEW_WORDS).folder), LoadOptions("float16"))
    assert (model.dtype, model.decode.vae.dtype) == (torch.float16, torch.float32)


def test_a_model_runs_with_the_defaults_in_its_dyme_json(bench, folder):
    assert (bench.model.facts.steps, bench.model.facts.guidance_scale) == (50, 7.5)
    stated = {"steps": 2, "guidance_scale": 3, "scheduler": "euler", "width": 48}
    (folder / "dyme.json").write_text(json.dumps(stated), encoding="utf-8-sig")
    engine = Engine(load_model(str(folder), LoadOptions("float32")), bench.store)
    (run,) = engine.run_all([(Request("a fox"), Erasure())])
    assert distance(bench.image(run), bench.plain(Request("a fox", height=32, **stated))) <= 1


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("dyme.json", {"steps": 0}, "dyme.json, steps: "),
        ("dyme.json", {"step": 9}, "dyme.json, step: "),
        ("model_index.json", {"_class_name": "StableDiffusionUpscalePipeline"}, "Upscale"),
        ("unet/config.json", {"class_embed_type": "identity"}, "has class_embed_type 'identity'"),
        (
            "unet/config.json",
            {"quantization_config": {"quant_method": "bitsandbytes"}},
            "its unet is quantised with bitsandbytes",
        ),
    ],
)
def test_a_model_that_would_run_wrongly_is_refused_with_the_cause(folder, file, change, cause):
    path = folder / file
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | change))
    with pytest.raises(BadModel, match=cause):
        load_model(str(folder))


@pytest.mark.parametrize("lost", ["tokenizer", "tokenizer/tokenizer.json"])
def test_a_folder_that_was_copied_without_its_vocabulary_is_refused(folder, lost):
    (folder / lost).rename(folder.parent / "elsewhere")
    with pytest.raises(BadModel, match="its tokenizer has no vocabulary"):
        load_model(str(folder))


def edit_weights(part, change):
    (file,) = part.glob("*.safetensors")
    safetensors.torch.save_file(change(safetensors.torch.load(file.read_bytes())), file)


@pytest.mark.parametrize(
    ("part", "lost"), [("unet", "conv_in.bias"), ("text_encoder", "final_layer_norm.weight")]
)
def test_a_folder_that_lacks_a_weight_is_refused(folder, part, lost):
    edit_weights(folder / part, lambda all: {k: v for k, v in all.items() if not k.endswith(lost)})
    with pytest.raises(BadModel, match=f"no weights for {part}.{lost}"):
        load_model(str(folder))


@pytest.mark.parametrize("part", ["unet", "text_encoder"])
def test_a_folder_with_a_tensor_that_would_be_dropped_is_refused(folder, part):
    edit_weights(folder / part, lambda all: all | {"conv_in.weight_scale": torch.ones(1)})
    with pytest.raises(BadModel, match=f"{part} has no place for the tensor conv_in.weight_scale"):
        load_model(str(folder))


def test_a_folder_that_older_libraries_wrote_is_the_same_model(bench, folder):
    def attention(key):
        names = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}
        return re.sub("|".join(names), lambda found: names[found[0]], key)

    def wrapped(weights):
        weights["embeddings.position_ids"] = torch.arange(77)[None]
        return {f"text_model.{k.removeprefix('text_model.')}": v for k, v in weights.items()}

    edit_weights(folder / "vae", lambda all: {attention(k): v for k, v in all.items()})
    edit_weights(folder / "text_encoder", wrapped)
    old = Bench(load_model(str(folder), LoadOptions("float32")), folder, folder)
    assert old.model.facts.fingerprint == bench.model.facts.fingerprint
    assert old.draw(ask(steps=1)) == bench.draw(ask(steps=1))


def test_a_folder_that_holds_no_model_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(BadModel, match="Give demo, or the hub id, diffusers folder"):
        load_model(str(tmp_path))


@pytest.mark.parametrize(
    "options",
    [
        {"act_fn": "mish", "mid_block_type": None, "resnet_time_scale_shift": "scale_shift"},
        {"mid_block_type": "UNetMidBlock2D", "only_cross_attention": True},
        {"mid_block_scale_factor": 2, "layers_per_block": 2, "downsample_padding": 0},
    ],
)
def test_pruned_and_unusual_unets_still_equal_plain_diffusers(bench, tmp_path, options):
    pipeline = random_pipeline(replace(small(SD1, FEW_WORDS), unet=small(SD1).unet | options))
    expected = Plain(pipeline.to(bench.model.device))(ask())
    assert (
        distance(
            Bench(StableDiffusion(pipeline, bench.model.facts), None, tmp_path).draw(ask()),
            expected,
        )
        <= 1
    )


def test_the_smallest_image_runs_on_a_model_with_one_channel_a_group(bench, tmp_path):
    pipeline = random_pipeline(
        replace(small(SD1, FEW_WORDS), unet=small(SD1).unet | {"norm_num_groups": 16})
    )
    model = StableDiffusion(pipeline.to(bench.model.device), bench.model.facts)
    assert Bench(model, None, tmp_path).draw(ask(width=8, height=8), ["simba"]).size == (8, 8)


def test_the_seed_decides_the_image_where_a_checkpoint_names_a_stochastic_solver(bench, folder):
    file = folder / "scheduler" / "scheduler_config.json"
    solver = {"algorithm_type": "sde-dpmsolver++"}
    file.write_text(json.dumps(json.loads(file.read_text()) | solver))
    noisy, request = (
        Bench(load_model(str(folder), LoadOptions("float32")), folder, folder),
        ask(scheduler="dpm++"),
    )
    assert noisy.draw(request) == bench.draw(request)


def test_the_checkpoints_safety_checker_withholds_just_the_images_that_it_flags(bench, tmp_path):
    work = [(ask(seed=seed), Erasure()) for seed in (1, 2)]
    latents = [run.latents for run in bench.engine().run_all(work)]
    images = [picture.image for picture in bench.model.decode(latents)]

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    vision = sizes | {"num_hidden_layers": 1, "image_size": 32, "patch_size": 8}
    checker = StableDiffusionSafetyChecker(CLIPConfig(vision_config=vision, projection_dim=16))
    features = CLIPImageProcessor(size=32, crop_size=32)
    with torch.no_grad():
        seen = checker.vision_model(features(images, return_tensors="pt").pixel_values)[1]
        first, second = torch.nn.functional.normalize(checker.visual_projection(seen))
        checker.concept_embeds[0], checker.concept_embeds_weights[0] = first - second, 0
    pipeline = DiffusionPipeline.from_pretrained(bench.folder)
    pipeline.register_modules(safety_checker=checker, feature_extractor=features)
    pipeline.save_pretrained(tmp_path)

    def as_published(weights):
        weights["vision_model.embeddings.position_ids"] = torch.arange(17)[None]
        return {
            re.sub(r"^(vision_model\.)+", "vision_model." * 2, k): v for k, v in weights.items()
        }

    edit_weights(tmp_path / "safety_checker", as_published)
    decode = load_model(str(tmp_path), LoadOptions("float32")).decode
    assert [(p.image, p.fault) for p in decode(latents)] == [(None, "unsafe"), (images[1], None)]
    assert [picture.image for picture in decode(latents, checked=False)] == images
