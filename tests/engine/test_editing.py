"""img2img and inpainting, against diffusers' own pipelines."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import (
    AutoPipelineForImage2Image,
    AutoPipelineForInpainting,
    StableDiffusion3InpaintPipeline,
)
from PIL import Image

from benchmarks.engine.baselines import SCHEDULERS
from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import SHAPES, small
from dyme.erasure.selection import Erasure
from dyme.inputs import with_input
from dyme.models.loading import load_model
from dyme.request import Region
from tests.engine.bench import FAMILIES, Bench, ask, distance

SIZE = (96, 64)
MASK = Image.new("L", SIZE)
MASK.paste(255, (5, 20, 45, 60))
REGION = Region("simba", "Simba", (60, 10, 90, 40))


def picture(seed=0):
    coarse = np.random.default_rng(seed).integers(256, size=(4, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(SIZE)


def planned(engine, image, mask=None, strength=None, regions=(), **fields):
    request = ask(width=SIZE[0], height=SIZE[1], **{"steps": 5} | fields)
    request, given = with_input(request, image, mask, strength, engine.model.facts)
    edit = replace(request.edit, redrawn=regions)
    return engine.plan(replace(request, edit=edit), Erasure(), given)


def ours(bench, *edit, **fields):
    engine = bench.engine()
    (run,) = engine.run_plans([planned(engine, *edit, **fields)])
    return run


def theirs(bench, image, mask=None, strength=None, scheduler=None):
    kind = AutoPipelineForInpainting if mask else AutoPipelineForImage2Image
    own = bench.plain.own
    if scheduler:
        own = SCHEDULERS[scheduler][0].from_config(own.config, **SCHEDULERS[scheduler][1])
    pipeline = kind.from_pipe(bench.plain.pipeline, scheduler=own)
    pipeline.set_progress_bar_config(disable=True)
    given = {"mask_image": mask, "strength": strength}
    given |= bench.plain.defaults | dict(zip(("width", "height"), SIZE, strict=True))
    unshifted = isinstance(pipeline, StableDiffusion3InpaintPipeline)
    (image,) = pipeline(
        ask().prompt,
        image=image,
        **{name: value for name, value in given.items() if value},
        num_inference_steps=5,
        guidance_scale=ask().guidance_scale,
        generator=torch.Generator().manual_seed(ask().seed),
        output_type="latent" if unshifted else "pil",
    ).images
    if unshifted:  # it alone forgets the VAE's shift when it decodes
        config = pipeline.vae.config
        pixels = pipeline.vae.decode(image[None] / config.scaling_factor + config.shift_factor)[0]
        (image,) = pipeline.image_processor.postprocess(pixels.detach())
    return image


@pytest.fixture(scope="module")
def nine_channels(tmp_path_factory):
    folder, shape = tmp_path_factory.mktemp("inpainting"), small(SHAPES["sd1"])
    pipeline = random_pipeline(replace(shape, unet=shape.unet | {"in_channels": 9}))
    AutoPipelineForInpainting.from_pipe(pipeline).save_pretrained(folder / "model")
    return Bench(load_model(str(folder / "model")), folder / "model", folder / "store")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("mask", "strength"), [(None, None), (MASK, None), (MASK, 0.5)])
def test_an_edit_gives_the_image_of_diffusers(bench_of, family, mask, strength):
    edit = bench_of(family), picture(), mask, strength
    assert distance(edit[0].image(ours(*edit)), theirs(*edit)) <= 1


@pytest.mark.parametrize("family", ["sd1", "sdxl", "flux-dev"])
@pytest.mark.parametrize("steps", [1, 2])
def test_an_edit_in_few_steps_skips_the_noisiest_at_the_default_strength(bench_of, family, steps):
    engine = bench_of(family).engine()
    plan = planned(engine, picture(), steps=steps)
    (run,) = engine.run_plans([plan])
    assert run.steps < len(plan.sampler.times)


@pytest.mark.parametrize("family", ["sd1", "flux-dev"])
def test_less_than_a_step_is_the_last_step_of_a_longer_schedule(bench_of, family):
    edit = bench_of(family), picture(), None
    assert distance(edit[0].image(ours(*edit, 0.22, steps=1)), theirs(*edit, 0.2)) <= 1


@pytest.mark.parametrize("scheduler", ["euler-a", "dpm++-sde-karras", "unipc", "lcm"])
def test_so_do_schedulers_that_keep_state_or_draw_noise(bench, scheduler):
    edit = bench, picture(), MASK, 0.7
    image = bench.image(ours(*edit, scheduler=scheduler))
    assert distance(image, theirs(*edit, scheduler)) <= 1
    assert distance(image, theirs(bench, picture(1), MASK, 0.7, scheduler)) > 1


@pytest.mark.parametrize("strength", [0.6, 1.0])
def test_so_does_an_inpainting_checkpoint(nine_channels, strength):
    edit = nine_channels, picture(), MASK, strength
    image = nine_channels.image(ours(*edit, scheduler="euler-a"))
    assert distance(image, theirs(*edit, "euler-a")) <= 1


def test_an_inpainting_checkpoint_draws_from_text_beside_an_edit(nine_channels):
    bench, engine = nine_channels, nine_channels.engine()
    text = engine.plan(ask(width=SIZE[0], height=SIZE[1]), bench.erasure(["simba"]))
    plans = [text, planned(engine, picture()), planned(engine, picture(), MASK, 0.5, (REGION,))]
    for plan, run in zip(plans, list(engine.run_plans(plans)), strict=True):
        (alone,) = engine.run_plans([plan])
        assert distance(bench.image(run), bench.image(alone)) <= 1


@pytest.mark.parametrize("mask", [None, MASK])
@pytest.mark.parametrize("checkpoint", ["bench", "nine_channels"])
def test_no_pixel_of_a_listed_concepts_region_reaches_the_image(request, checkpoint, mask):
    bench, other = request.getfixturevalue(checkpoint), picture()
    other.paste("red", REGION.box)
    runs = [ours(bench, each, mask, 0.3, (REGION,)) for each in (picture(), other)]
    assert runs[0].latents.equal(runs[1].latents)
    assert runs[0].steps > ours(bench, picture(), mask, 0.3).steps


def test_outside_the_mask_only_a_listed_concepts_region_changes(bench):
    runs = [ours(bench, picture(), MASK, 0.3, (REGION,), prompt=each) for each in ("a fox", "tea")]
    changed = (runs[0].latents != runs[1].latents).any(1)[0]
    expected = torch.zeros_like(changed)
    expected[3:8, 1:6] = expected[1:5, 7:11] = True
    assert changed.equal(expected)


@pytest.mark.parametrize("zoom", [1, 8])
def test_a_stroke_between_the_sampled_pixels_redraws_the_cells_that_it_touches(bench, zoom):
    stroke = Image.new("L", (SIZE[0] * zoom, SIZE[1] * zoom))
    stroke.paste(255, (20 * zoom, 12 * zoom, 44 * zoom, 12 * zoom + 1))
    runs = [ours(bench, picture(), stroke, prompt=each) for each in ("a fox", "tea")]
    changed = (runs[0].latents != runs[1].latents).any(1)[0]
    assert changed.nonzero().tolist() == [[1, 2], [1, 3], [1, 4], [1, 5]]
