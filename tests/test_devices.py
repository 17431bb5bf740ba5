"""Serving, training and judging keep every tensor on the model's device, with no GPU to hand."""

from itertools import chain

import pytest
import torch
from typer.testing import CliRunner

from benchmarks.engine.random_weights import random_pipeline
from benchmarks.engine.shapes import SHAPES, small
from dyme import Pipeline, demo
from dyme.concepts.concept import Concept
from dyme.concepts.nouns import common_nouns
from dyme.demo.detector import detect
from dyme.models.loading import load_model
from dyme.models.stable_diffusion import StableDiffusion
from dyme_cli.main import app
from dyme_training.recipes.instant import instant
from tests.pretend_gpu import WrongDevice, pretend_gpu


@pytest.fixture(scope="module")
def sdxl(tmp_path_factory):
    random_pipeline(small(SHAPES["sdxl"])).save_pretrained(folder := tmp_path_factory.mktemp("xl"))
    return str(folder)


@pytest.fixture(autouse=True)
def few_nouns(monkeypatch):
    monkeypatch.setattr("dyme_training.recipes.retain.common_nouns", lambda: common_nouns()[:100])


def test_the_demo_is_served_and_guarded_and_a_tensor_left_on_the_cpu_is_caught(monkeypatch):
    with pretend_gpu():
        pipeline = Pipeline(judge=None, dtype="float32")
        result = pipeline("Rufo Brightmane, Jamboree Junction and a zebra", seed=9)
        for scheduler in ("euler-a", "dpm++-sde-karras", "unipc", "pndm", "lcm"):
            pipeline("Brundo", seed=0, steps=4, scheduler=scheduler, bare=True)

        noise = StableDiffusion.noise
        monkeypatch.setattr(StableDiffusion, "noise", lambda *given: noise(*given).cpu())
        with pytest.raises(WrongDevice, match="the CPU"):
            pipeline("a zebra", seed=9)
    assert result.applied
    assert detect([result.image]) == [{"zebra"}]


def test_sdxl_is_trained_by_both_recipes_verified_and_served(sdxl, tmp_path, small_bank):
    (tmp_path / "list.txt").write_text("Simba\nNala\n")
    shared = ["--model", sdxl, "--dtype", "float16", "--concepts", f"{tmp_path}/list.txt"]
    shared += ["--data", str(tmp_path)]
    sampling = ["--steps", "1", "--judge", str(demo.JUDGE)]
    commands = [
        ["train", *sampling, "--updates", "1", "--verify-images", "2", "--batch", "2"],
        ["crosstalk", "--out", f"{tmp_path}/crosstalk.png"],
        ["generate", "Simba and Nala", *sampling, "--out", f"{tmp_path}/picture.png"],
    ]
    with pretend_gpu() as gpu:
        for command in commands:
            result = CliRunner().invoke(app, [*command, *shared], catch_exceptions=False)
            assert result.exit_code == 0, result.output
    assert '"applied": ["simba", "nala"]' in result.stdout
    assert gpu.calls > 1000


def test_instant_needs_no_float64_on_a_mac(sdxl):
    simba = Concept(("Simba",))
    with pretend_gpu("mps") as gpu:
        solution = instant(load_model(sdxl), [simba], [simba], rank=2)
        made = [*solution.bases.values(), *chain(*solution.loras[0].values())]
        assert {matrix.device for matrix in made} == {gpu.device}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(2),
        lambda there: torch.cat([torch.ones(2), there]),
        lambda there: torch.ones(2)[there.long()],
        lambda there: there.numpy(),
        lambda there: there.cuda(),
        lambda there: torch.randn(2, generator=torch.Generator(), device=there.device),
    ],
)
def test_the_stand_in_refuses_what_cuda_refuses(mistake):
    with pretend_gpu() as gpu:
        there = torch.ones(2).to(gpu.device)
        assert (there[torch.tensor([0])] * torch.tensor(2)).device == gpu.device
        with pytest.raises(WrongDevice):
            mistake(there)
