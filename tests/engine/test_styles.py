"""Style LoRAs, against diffusers with the same files loaded."""

import copy
from dataclasses import replace
from functools import cache

import pytest
import safetensors.torch
import torch
from torch import nn

from benchmarks.engine.baselines import Plain
from dyme.engine.engine import Engine
from dyme.errors import BadRequest
from dyme.request import StyleLora
from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.canonical import digest_of
from dyme_adapters.peft_format import export_adapter
from tests.engine.bench import FAMILIES, ask, distance

KOHYA = {"unet": "lora_unet", "text_encoder": "lora_te1", "text_encoder_2": "lora_te2"}


def factors(pipeline, parts, seed=0, rank=2):
    """(part, path, down, up) for every linear layer and convolution of those parts."""
    torch.manual_seed(seed)
    for part in parts:
        for path, layer in getattr(pipeline, part, nn.Identity()).named_modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and path != "text_projection":
                weight = layer.weight
                down = torch.randn(rank, *weight.shape[1:]) / weight[0].numel() ** 0.5
                yield part, path, down, torch.randn(len(weight), rank, *[1] * (down.dim() - 2)) / 8


def as_diffusers(changes):
    return {
        f"{part}.{path}.lora_{side}.weight": matrix
        for part, path, *pair in changes
        for side, matrix in zip("AB", pair, strict=True)
    }


def as_kohya(changes):
    tensors = {}
    for part, path, down, up in changes:
        if part == "unet" and "_block" not in path:
            continue
        path = path if part == "unet" else f"text_model.{path.removeprefix('text_model.')}"
        name = f"{KOHYA[part]}_{path.replace('.', '_')}"
        tensors |= {f"{name}.lora_down.weight": down, f"{name}.lora_up.weight": up}
        tensors[f"{name}.alpha"] = torch.tensor(1.0)
    return tensors


@pytest.fixture(scope="module")
def styled(bench_of, tmp_path_factory):
    """A family's bench, and an engine whose folder has a LoRA in each format."""

    @cache
    def build(family):
        bench, folder = bench_of(family), tmp_path_factory.mktemp("loras")
        pipeline = bench.plain.pipeline
        denoiser = "unet" if hasattr(pipeline, "unet") else "transformer"
        ink = as_diffusers(factors(pipeline, [denoiser, "text_encoder"]))
        safetensors.torch.save_file(ink, folder / "ink.safetensors")
        if denoiser == "unet":
            oil = as_kohya(factors(pipeline, KOHYA, seed=1, rank=3))
            safetensors.torch.save_file(oil, folder / "oil.safetensors")
        layers = {
            path: Factors(down.numpy(), up.numpy())
            for _, path, down, up in factors(pipeline, [denoiser], seed=2)
            if path.endswith("to_v")
        }
        export_adapter(Adapter(Manifest("", "", "", "instant"), layers), folder / "chalk")
        return bench, Engine(bench.model, bench.store, loras=folder), folder

    return build


def with_loras(**scales):
    return ask(loras=tuple(StyleLora(*each) for each in scales.items()), negative_prompt="an owl")


def by_diffusers(bench, folder, request):
    pipeline = copy.deepcopy(bench.plain.pipeline)
    pipeline.scheduler = bench.plain.own
    for lora in request.loras:
        file = next(folder.glob(f"{lora.name}*"))
        pipeline.load_lora_weights(file, adapter_name=lora.name)
    pipeline.set_adapters(*map(list, zip(*((x.name, x.scale) for x in request.loras), strict=True)))
    return Plain(pipeline, **bench.plain.defaults)(request)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_lora_on_every_layer_gives_the_image_of_diffusers(styled, family):
    bench, engine, folder = styled(family)
    request = with_loras(ink=0.7)
    (run,) = engine.run_all([(request, bench.erasure())])
    assert distance(bench.image(run), by_diffusers(bench, folder, request)) <= 1
    assert distance(bench.image(run), bench.draw(replace(request, loras=()))) > 8


def test_so_do_a_kohya_file_and_a_peft_folder_together(styled):
    bench, engine, folder = styled("sdxl")
    request = with_loras(oil=1.0, chalk=-0.5)
    (run,) = engine.run_all([(request, bench.erasure())])
    assert distance(bench.image(run), by_diffusers(bench, folder, request)) <= 1
    assert run.plan.request.loras[0].sha256 == digest_of((folder / "oil.safetensors").read_bytes())


def test_requests_with_different_loras_and_adapters_share_a_pass(styled, monkeypatch):
    bench, engine, _ = styled("sd1")
    work = [
        (with_loras(ink=1.0), bench.erasure(["simba"])),
        (with_loras(), bench.erasure(["scar"])),
        (with_loras(oil=0.5, ink=0.3), bench.erasure(["scar", "zazu"])),
    ]
    alone = [bench.image(*engine.run_all([each])) for each in work]
    passes = []
    hook = bench.model.denoiser.conv_norm_out.register_forward_hook(lambda *_: passes.append(1))
    with hook:
        together = list(engine.run_all(work))
    assert len(passes) == together[0].steps
    assert max(map(distance, alone, map(bench.image, together))) <= 1
    assert distance(alone[0], bench.image(*engine.run_all([(work[0][0], bench.erasure())]))) > 1


QUERY = "unet.mid_block.attentions.0.transformer_blocks.0.attn1.to_q"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({f"unet.lost.lora_{side}.weight": torch.ones(2, 2) for side in "AB"}, "no layer of this"),
        ({f"text_encoder_2.a.lora_{x}.weight": torch.ones(2, 2) for x in "AB"}, "no layer of this"),
        ({f"{QUERY}.lora_A.weight": torch.ones(2, 5)}, "wrong shape"),
        ({f"{QUERY}.lora_A.weight": torch.full([2, 32], torch.nan)}, "not numbers"),
        ({f"{QUERY}.dora_scale": torch.ones(32)}, "only in part"),
        ({f"{QUERY}.lora_B.bias": torch.ones(32)}, "no LoRA factor"),
        (None, "cannot run"),
    ],
)
def test_a_file_that_would_apply_only_in_part_is_refused(styled, change, cause):
    bench, engine, folder = styled("sd1")
    file = folder / "odd.safetensors"
    tensors = safetensors.torch.load_file(folder / "ink.safetensors")
    file.write_bytes(safetensors.torch.save(tensors | change) if change else b"<html>")
    with pytest.raises(BadRequest, match=cause) as refusal:
        engine.plan(with_loras(odd=1.0), bench.erasure())
    assert str(folder) not in str(refusal.value)


def test_a_name_is_looked_up_and_is_never_a_path(styled):
    bench, engine, _ = styled("sd1")
    with pytest.raises(BadRequest, match='The nearest are "ink"'):
        engine.plan(with_loras(**{"./ink": 1.0}), bench.erasure())
