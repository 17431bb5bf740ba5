"""Checkpoints as people publish them, each beside its own unmodified pipeline."""

import json
import logging
import shutil
from dataclasses import replace

import diffusers
import pytest
import safetensors.torch
import torch
from diffusers import DiffusionPipeline

from benchmarks.engine.baselines import Plain
from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import FEW_WORDS, SD1, SDXL, small
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.errors import BadRequest
from dyme.models.checkpoint import BadModel
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme.request import Request
from dyme_adapters.errors import DymeError
from dyme_adapters.store import Store
from tests.engine.bench import ask, distance
from tests.engine.hub import hub
from tests.engine.single_file import configs_beside, save_single_file

SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}


@pytest.fixture
def bench(bench_of):
    return bench_of("sd1", FEW_WORDS)


def draw(source, request, tmp_path, dtype="float32", **options):
    model = load_model(str(source), LoadOptions(dtype, "cpu", **options))
    (sequence,) = Engine(model, Store(tmp_path / "store")).run_all([(request, Erasure())])
    return model.decode([sequence.latents])[0].image, sequence.plan


def own(folder, request, dtype=torch.float32):
    return Plain(DiffusionPipeline.from_pretrained(folder, dtype=dtype))(request)


def saved_with(bench, tmp_path, kind, **config):
    """A copy of the bench's folder, whose scheduler's file says only this."""
    folder = shutil.copytree(bench.folder, tmp_path / "model")
    config = {"_class_name": kind, "steps_offset": 1, **SCHEDULE, **config}
    (folder / "scheduler" / "scheduler_config.json").write_text(json.dumps(config))
    index = json.loads((folder / "model_index.json").read_text())
    (folder / "model_index.json").write_text(json.dumps(index | {"scheduler": ["diffusers", kind]}))
    return folder


@pytest.mark.parametrize(
    ("kind", "config", "name"),
    [
        ("EulerAncestralDiscreteScheduler", {"timestep_spacing": "trailing"}, "euler-a"),
        ("LCMScheduler", {}, "lcm"),
        ("DDIMScheduler", {}, "ddim"),
        ("DPMSolverMultistepScheduler", {"algorithm_type": "sde-dpmsolver++"}, "dpm++-sde"),
        ("HeunDiscreteScheduler", {}, "checkpoint"),
        ("DDPMScheduler", {"clip_sample": False}, "checkpoint"),
    ],
)
def test_the_checkpoints_own_scheduler_is_the_default(bench, tmp_path, kind, config, name):
    folder = saved_with(bench, tmp_path, kind, **config)
    image, plan = draw(folder, ask(), tmp_path)
    assert (plan.request.scheduler, distance(image, own(folder, ask())) <= 1) == (name, True)


def test_stochastic_steps_draw_diffusers_noise_in_half_precision_too(bench, tmp_path):
    request = ask(scheduler="euler-a")
    image, _ = draw(bench.folder, request, tmp_path, "float16")
    assert distance(image, own(bench.folder, request, torch.float16)) <= 3


def test_steps_and_guidance_are_the_pipelines_then_the_folders_then_the_operators(
    bench_of, tmp_path
):
    def defaults(folder, **options):
        facts = load_model(str(folder), LoadOptions(**options)).facts
        return facts.steps, facts.guidance_scale, facts.scheduler

    folder = shutil.copytree(bench_of("sdxl", FEW_WORDS).folder, tmp_path / "model")
    assert defaults(folder) == (50, 5.0, "euler")
    (folder / "dyme.json").write_text('{"steps": 9, "guidance_scale": 3}')
    assert defaults(folder, guidance_scale=0, scheduler="lcm") == (9, 0, "lcm")
    with pytest.raises(
        DymeError, match="these defaults: steps cannot be 60 with the scheduler lcm"
    ):
        defaults(folder, steps=60, scheduler="lcm")


def test_a_turbo_model_runs_one_row_for_one_step(bench_of, tmp_path):
    kind, trailing = "EulerAncestralDiscreteScheduler", {"timestep_spacing": "trailing"}
    folder = saved_with(bench_of("sdxl", FEW_WORDS), tmp_path, kind, **trailing)
    image, plan = draw(folder, Request("a fox"), tmp_path, steps=1, guidance_scale=0)
    assert len(plan.turns[0]) == 1
    assert distance(image, own(folder, Request("a fox", steps=1, guidance_scale=0))) <= 1


@pytest.mark.parametrize("shape", [SD1, SDXL], ids=["its own pipeline", "sdxl"])
def test_an_lcm_reads_its_guidance_scale_and_runs_no_second_row(tmp_path, shape):
    tiny = small(shape, FEW_WORDS)
    unet = tiny.unet | {"time_cond_proj_dim": 16}
    pipeline = random_pipeline(replace(tiny, unet=unet, scheduler_class="LCMScheduler"))
    request = Request("a fox", steps=4)
    if shape is SD1:
        pipeline, request = (
            diffusers.LatentConsistencyModelPipeline(**pipeline.components),
            Request("a fox"),
        )
    pipeline.save_pretrained(tmp_path / "lcm")
    image, plan = draw(tmp_path / "lcm", request, tmp_path)
    assert (plan.request.steps, len(plan.turns[0])) == (4, 1)
    assert distance(image, own(tmp_path / "lcm", request)) <= 1
    assert distance(image, own(tmp_path / "lcm", replace(request, guidance_scale=2))) > 1


def test_ddim_does_not_clip_where_the_config_does_not_speak_of_it(bench, tmp_path):
    folder = saved_with(bench, tmp_path, "PNDMScheduler", set_alpha_to_one=False)
    image, _ = draw(folder, ask(scheduler="ddim"), tmp_path)
    assert image == bench.draw(ask(scheduler="ddim"))


@pytest.mark.parametrize(
    ("kind", "config", "refused"),
    [
        ("EDMEulerScheduler", {}, "ddim"),
        (
            "DDIMScheduler",
            {"rescale_betas_zero_snr": True, "prediction_type": "v_prediction"},
            "pndm",
        ),
        ("DDIMScheduler", {"prediction_type": "sample"}, "euler-a"),
        ("DDPMScheduler", {"beta_schedule": "sigmoid"}, "euler"),
    ],
)
def test_a_scheduler_that_the_config_cannot_give_is_refused(bench, tmp_path, kind, config, refused):
    folder = saved_with(bench, tmp_path, kind, **config)
    assert distance(draw(folder, ask(), tmp_path)[0], own(folder, ask())) <= 1
    with pytest.raises(BadRequest, match=f"{refused} cannot be built from this checkpoint"):
        draw(folder, ask(scheduler=refused), tmp_path)


def test_fp16_files_are_preferred_under_float16_and_only_then(bench, tmp_path):
    folder = shutil.copytree(bench.folder, tmp_path / "model")
    other = random_pipeline(small(SD1, FEW_WORDS), seed=1).to(dtype=torch.float16)
    other.save_pretrained(folder, variant="fp16")
    half, full = (load_model(str(folder), LoadOptions(d)).facts for d in ("float16", "float32"))
    assert half.fingerprint != full.fingerprint == bench.model.facts.fingerprint


def test_a_damaged_fp16_file_is_named_where_there_is_no_other(bench, tmp_path):
    DiffusionPipeline.from_pretrained(bench.folder).save_pretrained(tmp_path, variant="fp16")
    (file,) = tmp_path.glob("unet/*.safetensors")
    file.write_bytes(file.read_bytes()[:2000])
    with pytest.raises(BadModel, match=file.name):
        load_model(str(tmp_path), LoadOptions("float32"))


def test_a_repository_with_only_fp16_files_loads_and_is_downloaded_once(bench, tmp_path):
    half = DiffusionPipeline.from_pretrained(bench.folder, dtype=torch.float16)
    half.save_pretrained(tmp_path / "half", variant="fp16")
    with hub(tmp_path / "cache", {"someone/tuned": tmp_path / "half"}) as downloads:
        for dtype in ("float32", "float16"):
            model = load_model("someone/tuned", LoadOptions(dtype))
            assert model.facts.fingerprint == bench.model.facts.fingerprint
        with pytest.raises(BadModel, match=r"(?s)someone/else.*HF_TOKEN"):
            load_model("someone/else")
    assert downloads.count("unet/diffusion_pytorch_model.fp16.safetensors") == 1


@pytest.fixture
def single_file(bench, tmp_path):
    save_single_file(bench.plain.pipeline, file := tmp_path / "tuned-v1.5.safetensors")
    return file


def test_a_single_file_is_the_same_model_as_its_folder_and_loads_quietly(
    bench, single_file, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("diffusers"), "propagate", True)
    configs_beside(single_file, bench.folder)
    image, _ = draw(single_file, ask(), tmp_path)
    assert "float32" not in caplog.text
    assert distance(image, bench.plain(ask())) <= 1


def test_an_sdxl_file_is_told_by_its_keys_and_takes_its_configs_from_the_hub(tmp_path):
    tiny = small(
        SDXL
    )  # diffusers knows it by a tenth layer, and tells the encoders by their widths
    first, second = tiny.text_encoders
    second |= {"num_hidden_layers": 10}
    first |= {"hidden_size": 16}
    unet = tiny.unet | {"cross_attention_dim": 48}
    pipeline = random_pipeline(replace(tiny, unet=unet, text_encoders=(first, second)))
    pipeline.save_pretrained(tmp_path / "base")
    save_single_file(pipeline, file := tmp_path / "tuned.safetensors")
    with hub(tmp_path / "cache", {"stabilityai/stable-diffusion-xl-base-1.0": tmp_path / "base"}):
        image, _ = draw(file, ask(), tmp_path)
    assert distance(image, Plain(pipeline)(ask())) <= 1


def test_a_single_file_with_no_configs_at_hand_says_where_to_put_them(single_file, tmp_path):
    with hub(tmp_path / "cache", {}), pytest.raises(BadModel, match=f"at {tmp_path}/tuned-v1.5."):
        load_model(str(single_file))


@pytest.mark.parametrize("lost", ["first_stage_model.decoder.conv_out", "final_layer_norm"])
def test_a_single_file_that_lacks_some_weights_is_refused(bench, single_file, lost):
    tensors = safetensors.torch.load(single_file.read_bytes())
    safetensors.torch.save_file({k: v for k, v in tensors.items() if lost not in k}, single_file)
    configs_beside(single_file, bench.folder)
    with pytest.raises(BadModel, match="must hold"):
        load_model(str(single_file))


def test_a_lora_given_as_the_model_is_refused_as_that(tmp_path):
    tensors = {"lora_unet_mid_block_proj_in.lora_up.weight": torch.ones(2, 2)}
    safetensors.torch.save_file(tensors, file := tmp_path / "style.safetensors")
    with hub(tmp_path / "cache", {}), pytest.raises(BadModel, match="it is a LoRA"):
        load_model(str(file))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.ckpt", "reads no .ckpt file"),
        ("a.safetensors", "header"),
        ("b.safetensors", "no such file"),
    ],
)
def test_a_file_that_is_no_checkpoint_is_refused_with_the_cause(tmp_path, name, cause):
    for junk in ("a.ckpt", "a.safetensors"):
        (tmp_path / junk).write_bytes(b"version https://git-lfs.github.com/spec/v1")
    with pytest.raises(BadModel, match=cause):
        load_model(str(tmp_path / name))


def test_a_textual_inversion_keeps_all_its_vectors(bench, tmp_path):
    pipeline = DiffusionPipeline.from_pretrained(bench.folder)
    vectors = torch.randn(3, 32, generator=torch.Generator().manual_seed(0))
    pipeline.load_textual_inversion({"<cub>": vectors})
    pipeline.save_pretrained(tmp_path / "model")
    request = ask("<cub> and a fox", negative_prompt="<cub>")
    image, _ = draw(tmp_path / "model", request, tmp_path)
    assert distance(image, own(tmp_path / "model", request)) <= 1
    assert load_model(str(tmp_path / "model")).text.lengths(["<cub>"]) == [3]
