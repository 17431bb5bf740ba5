import accelerate
import pytest
import torch
from diffusers import DiffusionPipeline, StableDiffusionXLPipeline

import dyme
from benchmarks.engine.baselines import Plain
from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import SDXL, small
from dyme import demo
from dyme.demo.detector import detect
from tests.engine.bench import ask, distance


@pytest.fixture(scope="module")
def pipeline():
    return dyme.Pipeline("demo")


def test_a_notebook_erases_in_three_lines(pipeline):
    result = pipeline("king rufo and a zebra", seed=7)
    assert detect([result.image]) == [{"zebra"}]
    assert [(c["name"], c["reason"]) for c in result.concepts] == [("Rufo Brightmane", "alias")]
    assert "Rufo Brightmane" in detect([pipeline("king rufo", seed=7, bare=True).image])[0]


def test_a_fast_picture_is_erased_too_and_a_call_overrides_the_pipelines_speed(pipeline):
    fast, prompt = dyme.Pipeline("demo", speed="fast"), "king rufo and a zebra"
    result, exact = fast(prompt, seed=7), pipeline(prompt, seed=7).image
    assert (detect([result.image]), list(result.warnings)) == ([{"zebra"}], [])
    assert distance(fast(prompt, seed=7, speed="exact").image, exact) == 0
    assert distance(result.image, exact) > 1


def test_the_guard_catches_a_name_that_the_list_does_not_hold(pipeline):
    result = pipeline("Zumbari", seed=7)
    assert "Rufo Brightmane" not in detect([result.image])[0]
    assert [(c["name"], c["reason"]) for c in result.concepts] == [("Rufo Brightmane", "guard")]


def test_a_lists_doubts_are_shown_and_a_concept_with_no_adapter_is_refused(tmp_path):
    (listed := tmp_path / "list.csv").write_text("name,notes\nRufo Brightmane,a lion\n")
    with pytest.warns(UserWarning, match='the column "notes" is ignored'):
        untrained = dyme.Pipeline("demo", listed, tmp_path / "store")
    with pytest.warns(UserWarning, match='the column "notes" is ignored'):
        dyme.Gateway(untrained, listed, judge="none")
    with pytest.raises(dyme.ConceptBlocked, match="Rufo Brightmane"):
        untrained("Rufo Brightmane")
    assert untrained("a zebra", steps=1, seed=-1).applied == ()


def test_every_public_name_exists():
    assert all(getattr(dyme, name).__name__ == name for name in dyme.__all__)
    assert not hasattr(dyme, "Engine")


def state_of(theirs):
    """All that dyme could disturb in a diffusers pipeline."""
    networks = [part for part in theirs.components.values() if isinstance(part, torch.nn.Module)]
    modules = [module for network in networks for module in network.modules()]
    weights = [weight for network in networks for weight in network.parameters()]
    return (
        [(id(m), m.training, getattr(m, "gradient_checkpointing", None)) for m in modules],
        [(w.data_ptr(), w.dtype, w.stride(), w.requires_grad, w.sum().item()) for w in weights],
        theirs.scheduler.timesteps.tolist(),
    )


def test_a_loaded_diffusers_pipeline_erases_and_still_draws_for_its_owner():
    theirs = DiffusionPipeline.from_pretrained(demo.BUNDLED["demo"], dtype=torch.float32)
    request = ask("Rufo Brightmane and a zebra", seed=9, steps=10, guidance_scale=3.5)
    before, state = Plain(theirs)(request), state_of(theirs)
    ours = dyme.Pipeline(theirs)
    assert detect([ours(request.prompt, seed=9).image]) == [{"zebra"}]
    assert distance(ours(request.prompt, seed=9, bare=True).image, before) <= 1
    assert state_of(theirs) == state
    assert distance(Plain(theirs)(request), before) == 0
    attention = "mid_block.attentions.0.transformer_blocks.0.attn2.to_v"
    shared = ours._engine.model.layers[attention], theirs.unet.get_submodule(attention)
    assert len({layer.weight.data_ptr() for layer in shared}) == 1


@pytest.fixture
def sdxl():
    return random_pipeline(small(SDXL))


def test_another_dtype_and_checkpointing_stay_in_dymes_copy(sdxl, monkeypatch):
    monkeypatch.setattr("dyme.models.family.CHECKPOINTING_SIDE", 0)
    state = state_of(sdxl)
    with pytest.warns(UserWarning, match="made for other weights"):
        ours = dyme.Pipeline(sdxl, dtype="float16", judge="none")
    assert ours("a zebra", steps=1).image.size == (32, 32)
    assert state_of(sdxl) == state


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (StableDiffusionXLPipeline.fuse_qkv_projections, "unfuse_qkv_projections"),
        (lambda theirs: accelerate.cpu_offload(theirs.unet, "cpu"), "offloading"),
    ],
)
def test_a_pipeline_that_would_pass_by_the_adapters_is_refused(sdxl, change, cause):
    change(sdxl)
    with pytest.raises(dyme.DymeError, match=cause):
        dyme.Pipeline(sdxl)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        (["a"], {"num_inference_steps": 3}, "num_inference_steps is not an argument. Use steps."),
        (["a"], {"widht": 96}, "widht is not an argument. Use width."),
        (["a"], {"steps": "many"}, "steps cannot be 'many'. It takes int | None."),
        (["a"], {"erase": "Zefira"}, "erase cannot be 'Zefira'."),
        ([["a", "b"]], {}, "prompt cannot be ['a', 'b']. It takes str."),
        (["a", "b"], {}, "'b' needs a keyword before it."),
        ([], {}, "prompt must be given, once."),
    ],
)
def test_a_wrong_argument_is_named(pipeline, args, kwargs, message):
    with pytest.raises(dyme.DymeError) as refusal:
        pipeline(*args, **kwargs)
    assert str(refusal.value).startswith(message)


def test_a_model_that_is_no_pipeline_is_refused(sdxl):
    with pytest.raises(dyme.DymeError, match=r"^model cannot be a UNet2D.*DiffusionPipeline"):
        dyme.Pipeline(sdxl.unet)
