"""Checkpoints as people publish them, each beside its own unmodified pipeline."""

import json
import shutil
from dataclasses import replace

import diffusers
import pytest
import torch
from diffusers import DiffusionPipeline

from benchmarks.engine.baselines import Plain
from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import SD1, SDXL, small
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
from tests.engine.single_file import save_single_file

SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}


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

    folder = shutil.copytree(bench_of("sdxl").folder, tmp_path / "model")
    assert defaults(folder) == (50, 5.0, "euler")
    (folder / "dyme.json").write_text('{"steps": 9, "guidance_scale": 3}')
    assert defaults(folder, guidance_scale=0, scheduler="lcm") == (9, 0, "lcm")
    with pytest.raises(
        DymeError, match="these defaults: steps cannot be 60 with the scheduler lcm"
    ):
        defaults(folder, steps=60, scheduler="lcm")


def test_a_turbo_model_runs_one_row_for_one_step(bench_of, tmp_path):
    kind, trailing = "EulerAncestralDiscreteScheduler", {"timestep_spacing": "trailing"}
    folder = saved_with(bench_of("sdxl"), tmp_path, kind, **trailing)
    image, plan = draw(folder, Request("a fox"), tmp_path, steps=1, guidance_scale=0)
    assert len(plan.turns[0]) == 1
    assert distance(image, own(folder, Request("a fox", steps=1, guidance_scale=0))) <= 1


@pytest.mark.parametrize("shape", [SD1, SDXL], ids=["its own pipeline", "sdxl"])
def test_an_lcm_reads_its_guidance_scale_and_runs_no_second_row(tmp_path, shape):
    tiny = small(shape)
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
    other = random_pipeline(small(SD1), seed=1).to(dtype=torch.float16)
    other.save_pretrained(folder, variant="fp16")
    half, full = (load_model(str(folder), LoadOptions(d)).facts for d in ("float16", "float32"))
    assert half.fingerprint != full.fingerprint == bench.model.facts.fingerprint


def test_a_damaged_fp16_file_is_named_where_there_is_no_other(bench, tmp_path):
    DiffusionPipeline.from_pretrained(bench.folder).save_pretrained(tmp_path, variant="fp16")
    (file,) = tmp_path.glob("unet/*.safetensors")
    file.write_bytes(file.read_bytes()[:2000])
    with pytest.raises(BadModel, match=file.name):
        load_model(str(tmp_path), LoadOptions("float32"))


def test_a_single_file_is_the_same_model_as_its_folder(bench, tmp_path):
    file = tmp_path / "tuned-v1.5.safetensors"
    save_single_file(bench.plain.pipeline, file)
    shutil.copytree(
        bench.folder, file.with_suffix(""), ignore=shutil.ignore_patterns("*.safetensors")
    )
    assert load_model(str(file)).facts.fingerprint == bench.model.facts.fingerprint
    assert distance(draw(file, ask(), tmp_path)[0], bench.plain(ask())) <= 1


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
