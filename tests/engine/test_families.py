"""SD 1.x, 2.x and XL: their stated shapes, and training on a small model of each."""

import inspect
import json

import diffusers
import pytest
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from transformers import CLIPTextConfig

from benchmarks.engine.shapes import SHAPES
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.selection import erasure_for
from dyme.models.conditioning import RowBatch
from dyme.models.loading import load_model
from dyme.models.lora import Delta, Sum, stacked
from dyme.models.options import LoadOptions
from dyme_adapters.release import Release
from dyme_training.settings import TrainSettings
from dyme_training.trainer import Trainer
from tests.engine.bench import ask, distance

NOT_SHAPE = {"architectures", "transformers_version", "force_upcast"}


def defaults(kind):
    if kind is CLIPTextConfig:
        return kind().to_dict()
    return {name: p.default for name, p in inspect.signature(kind.__init__).parameters.items()}


@pytest.mark.parametrize(("family", "published"), [("sd1", "sd15"), ("sdxl", "sdxl")])
def test_the_stated_shapes_are_those_of_the_published_checkpoints(shared, family, published):
    shape, root = SHAPES[family], shared / "data" / "configs" / published
    encoders = zip(sorted(root.glob("text_encoder*/*.json")), shape.text_encoders, strict=True)
    for file, kind, stated in [
        (root / "unet/config.json", UNet2DConditionModel, shape.unet),
        (root / "vae/config.json", AutoencoderKL, shape.vae),
        (
            root / "scheduler/scheduler_config.json",
            getattr(diffusers, shape.scheduler_class),
            shape.scheduler,
        ),
        *((file, CLIPTextConfig, stated) for file, stated in encoders),
    ]:
        usual, theirs = defaults(kind), json.loads(file.read_text())
        for option in (usual.keys() & (theirs.keys() | stated.keys())) - NOT_SHAPE:
            pair = [(side.get(option, usual[option]) or None) for side in (stated, theirs)]
            assert option.startswith("_") or len(set(map(json.dumps, pair))) == 1, (file, option)


@pytest.mark.parametrize("family", SHAPES)
def test_each_family_trains_by_both_recipes_and_serves_what_it_trained(bench_of, family):
    bench = bench_of(family)
    hierarchy = Hierarchy([Concept(("Kiara",)), Concept(("Kion",))])
    resolution = Resolver(hierarchy).resolve("Kiara and Kion")
    release, request = (
        Release(bench.model.facts.fingerprint),
        ask(resolution.prompt, guidance_scale=9),
    )
    images = [bench.draw(request)]
    for recipe in ("instant", "composed"):
        settings = TrainSettings(recipe, steps=3, batch=4, pairs=2, rate=0.3)
        trainer = Trainer(bench.model, bench.store, None, settings)
        for batch in trainer.train(hierarchy, release, hierarchy.leaves):
            release = release.merge(batch)
        assert [entry.recipe for entry in release.entries.values()] == [recipe] * 2
        engine = bench.engine(remove_names=False)
        (run,) = engine.run_all([(request, erasure_for(resolution, release))])
        images.append(bench.image(run))
        assert distance(*images[-2:]) > 1


@pytest.mark.parametrize("recomputed", [False, True])
def test_training_sees_what_is_served_and_gets_diffusers_gradient(
    any_bench, monkeypatch, recomputed
):
    model, adapter = any_bench.model, any_bench.adapters[-1]
    if recomputed:
        monkeypatch.setattr("dyme.models.family.CHECKPOINTING_SIDE", 0)
        model = load_model(str(any_bench.folder), LoadOptions("float32"))
    assert model.denoiser.is_gradient_checkpointing == recomputed
    lora = LoadedAdapter.of(adapter, model).lora
    text, latents = model.text.encode(["a fox"]), model.noise(0, 64, 64)
    times = latents.new_tensor([500])
    served = model.predict(
        latents, times, model.bind(RowBatch.of([model.row(text, 1).under(Sum(lora))]))
    )

    lora = {path: Delta(down, up.clone().requires_grad_()) for path, (down, up) in lora.items()}
    output = model.predict(latents, times, model.condition(text, stacked([lora])))
    assert torch.allclose(output, served, atol=1e-4)
    ours = torch.autograd.grad(output.square().mean(), [delta.up for delta in lora.values()])

    # diffusers' own forward pass, with each change added to its weight.
    weights = {f"{p}.weight": model.layers[p].weight + d.up @ d.down for p, d in lora.items()}
    added = {"text_embeds": text.pooled, "time_ids": latents.new_tensor([[64, 64, 0, 0, 64, 64]])}
    inputs = (latents, times, text.states), {"added_cond_kwargs": added}
    output = torch.func.functional_call(any_bench.plain.pipeline.unet, weights, *inputs).sample
    theirs = torch.autograd.grad(output.square().mean(), [delta.up for delta in lora.values()])
    ours, theirs = (torch.cat([each.flatten() for each in side]) for side in (ours, theirs))
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()
