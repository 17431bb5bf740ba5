"""FLUX.1 and SD3, on small random models, against their own diffusers pipelines and peft."""

import json

import diffusers
import pytest
import safetensors.torch
import torch

from benchmarks.engine.baselines import Plain
from benchmarks.engine.transformer_shapes import TRANSFORMERS
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.nouns import common_nouns
from dyme.engine.engine import Engine
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.selection import Erasure
from dyme.errors import BadRequest
from dyme.models.checkpoint import BadModel
from dyme.models.loading import borrow_model, load_model
from dyme.models.lora_files import read_lora
from dyme.models.options import LoadOptions
from dyme.request import Request
from dyme_adapters.errors import AdapterRefused
from dyme_adapters.peft_format import DIFFUSERS_WEIGHTS, export_adapter
from dyme_adapters.release import Release
from dyme_training.crosstalk import crosstalk
from dyme_training.recipes.batch import denoised
from dyme_training.settings import TrainSettings
from dyme_training.trainer import Trainer
from tests.adapters.test_other_tools import assert_same, changes, loaded_by_diffusers
from tests.engine.bench import Bench, ask, distance, finished, join
from tests.engine.test_families import defaults


@pytest.fixture(params=["flux-dev", "sd3"])
def bench(request, bench_of):
    return bench_of(request.param)


@pytest.mark.parametrize("family", TRANSFORMERS)
def test_with_nothing_listed_the_picture_is_the_pipelines_own(bench_of, family):
    bench = bench_of(family)
    wide = ask("a fox, " * 20, width=112, height=48, guidance_scale=2, negative_prompt="an owl")
    for request in (ask(), wide, ask(guidance_scale=1, scheduler="euler", steps=1)):
        assert distance(bench.draw(request), bench.plain(request)) <= 1
    assert ("was ignored" in bench.plan(wide, Erasure()).warnings[-1]) == (family != "sd3")


@pytest.mark.parametrize(
    ("family", "usual", "rows"), [("flux-dev", (28, 3.5, 512), 1), ("sd3", (28, 7.0, 256), 2)]
)
def test_the_defaults_and_the_rows_are_the_pipelines(bench_of, family, usual, rows):
    bench, request = bench_of(family), Request("a fox", steps=2, width=32, height=32)
    model = borrow_model(bench.plain.pipeline, LoadOptions())
    assert (model.facts.steps, model.facts.guidance_scale, model.facts.token_limit) == usual
    engine = Engine(model, bench.store)
    (run,) = engine.run_all([(request, Erasure())])
    assert engine.scheduler.last_batch == rows
    assert distance(bench.image(run), Plain(bench.plain.pipeline)(request)) <= 1


def test_sd3_runs_without_its_t5(bench_of, tmp_path):
    whole = bench_of("sd3").plain.pipeline
    pipeline = type(whole)(**whole.components | {"text_encoder_3": None, "tokenizer_3": None})
    bench = Bench(borrow_model(pipeline, LoadOptions()), None, tmp_path)
    assert bench.model.facts.token_limit == 77
    assert distance(bench.draw(ask(steps=1)), Plain(pipeline)(ask(steps=1))) <= 1
    train(bench, "composed", Release(bench.model.facts.fingerprint))


def test_a_mixed_batch_gives_each_request_what_peft_gives_it_alone(bench):
    work = [
        (ask(), ()),
        (ask("a fox", seed=1, steps=2, guidance_scale=2), ("simba",)),
        (ask("an owl", seed=2), ("nala", "zazu", "scar")),
    ]
    engine, runs = bench.engine(), []
    for request, concepts in work:
        runs.append(join(engine, request, bench.erasure(concepts, "fused")))
        engine.scheduler.step()
    runs = finished(engine, *runs)
    for run, (request, concepts) in zip(runs, work, strict=True):
        assert distance(bench.image(run), bench.peft.merge(request, concepts)) <= 1
        assert (distance(bench.image(run), bench.plain(request)) > 1) == bool(concepts)


def train(bench, recipe, release):
    hierarchy = Hierarchy([Concept(("Kiara",)), Concept(("Kion",))])
    settings = TrainSettings(recipe, steps=2, batch=4, pairs=2, rate=0.1)
    trainer = Trainer(bench.model, bench.store, None, settings)
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("dyme_training.recipes.retain.common_nouns", lambda: common_nouns()[:100])
        (entries,) = trainer.train(hierarchy, release, hierarchy.leaves)
    adapters = (bench.store.adapter(entry.digest) for entry in entries.values())
    return [LoadedAdapter.of(adapter, bench.model) for adapter in adapters]


def test_both_recipes_edit_the_two_layers_by_which_the_text_enters(bench):
    model, release = bench.model, Release(bench.model.facts.fingerprint)
    solved, trained = (train(bench, recipe, release) for recipe in ("instant", "composed"))
    assert {*solved[0].lora} == {*trained[0].lora} == {"context_embedder", model.pooled_layer}
    assert not any(solved[0].lora[p].up.equal(delta.up) for p, delta in trained[0].lora.items())
    named, other = (model.text.read(p).states for p in ("a photo of Kiara", "a photo of a cow"))
    assert solved[0].response(named) > 0.6 > solved[0].response(other)
    alone, beside = (
        {prompt[slice(*span)]: peak for span, peak in solved[0].word_responses(prompt).items()}
        for prompt in ("a cow", "a cow and Kiara")
    )
    assert beside["Kiara"] == pytest.approx(1, abs=1e-3)
    assert beside["cow"] == alone["cow"] < 0.6
    assert 0 < crosstalk(model, trained).means()["input_aware"] < 1


def test_training_follows_the_flow_as_sampling_does(bench):
    model, (now, later) = bench.model, bench.model.times(torch.tensor([[0.25], [0.5]]))
    latents, flow = (model.noise(seed, 32, 32) for seed in (0, 1))
    stepped = denoised(model, latents, now, model.velocity(flow, latents, now), later)
    assert 1000 > now > later > 0
    torch.testing.assert_close(stepped, latents + (later - now) / 1000 * flow)


def test_diffusers_loads_an_export_and_it_imports_again(bench, tmp_path):
    export_adapter(adapter := bench.adapters[-1], tmp_path)
    expected = changes(adapter.layers)
    assert_same(loaded_by_diffusers(bench.plain.pipeline, tmp_path), expected)
    for saved in (tmp_path, tmp_path / DIFFUSERS_WEIGHTS):
        assert_same(changes(read_lora(saved, bench.model)), expected)


def test_a_kohya_file_for_flux_is_read_whole_or_refused(bench_of, tmp_path):
    bench, file = bench_of("flux-dev"), tmp_path / "kohya.safetensors"
    outputs = {"double_blocks_0_img_attn_qkv": 96, "double_blocks_1_txt_attn_proj": 32}
    tensors = {
        f"lora_unet_{layer}.{part}": tensor
        for layer, width in outputs.items()
        for part, tensor in {
            "lora_down.weight": torch.randn(4, 32),
            "lora_up.weight": torch.randn(width, 4),
            "alpha": torch.tensor(2.0),
        }.items()
    }
    safetensors.torch.save_file(tensors, file)
    ours = changes(read_lora(file, bench.model))
    assert len(ours) == 4
    assert_same(ours, loaded_by_diffusers(bench.plain.pipeline, file))

    t5 = "text_encoders.t5xxl.transformer.encoder.block.0.layer.0.SelfAttention.q"
    tensors |= {f"{t5}.lora_{side}.weight": torch.ones(4, 4) for side in ("down", "up")}
    safetensors.torch.save_file(tensors, file)
    with pytest.raises(AdapterRefused, match=r"kohya\.safetensors"):
        read_lora(file, bench.model)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_the_fingerprint_is_the_same_in_half_precision_which_t5_survives(bench_of, dtype):
    bench = bench_of("flux-dev")
    half = Bench(load_model(str(bench.folder), LoadOptions(dtype, "cpu")), None, bench.folder)
    assert half.model.facts.fingerprint == bench.model.facts.fingerprint
    wide = {p.dtype for name, p in half.model.text.encoders[1].named_parameters() if ".wo." in name}
    assert torch.float16 not in wide
    assert half.draw(ask(steps=1, width=32, height=32), ["simba"]).size == (32, 32)


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ({"width": 40}, "multiple of 16"),
        ({"height": 208}, "at most 192"),
        ({"scheduler": "ddim"}, "one of euler, checkpoint"),
    ],
)
def test_what_sd3_cannot_run_is_refused_by_name(bench_of, field, cause):
    with pytest.raises(BadRequest, match=cause):
        bench_of("sd3").draw(ask(**field))


@pytest.mark.parametrize("kind", ["FluxFillPipeline", "PixArtAlphaPipeline"])
def test_another_family_is_refused_with_the_list(tmp_path, kind):
    (tmp_path / "model_index.json").write_text(json.dumps({"_class_name": kind}))
    with pytest.raises(BadModel, match=rf"(?s)a {kind}.*FluxPipeline.*XL or 3, or of FLUX\.1"):
        load_model(str(tmp_path))


@pytest.mark.parametrize("family", TRANSFORMERS)
def test_the_stated_shapes_are_those_of_the_published_checkpoints(shared, family):
    for part in ("transformer", "scheduler"):
        (file,) = (shared / "data" / "configs" / family / part).glob("*.json")
        published = json.loads(file.read_text())
        usual = defaults(getattr(diffusers, published["_class_name"]))
        stated = usual | getattr(TRANSFORMERS[family], part)
        assert all(stated[name] == value for name, value in published.items() if name[0] != "_")
