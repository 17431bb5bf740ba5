"""Weights that are held in fp8 or GGUF blocks, and text encoders that wait on the CPU."""

import copy
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gguf
import pytest
import safetensors.torch
import torch
from gguf import GGMLQuantizationType as Type

from dyme.engine.engine import Engine
from dyme.models.checkpoint import BadModel
from dyme.models.formats.single_file import denoiser_bytes
from dyme.models.loading import borrow_model, load_model, supported_pipeline
from dyme.models.options import LoadOptions
from dyme.models.packed import FP8, Packed, PackedLinear, packed_layers
from dyme.models.placement import weight_bytes
from dyme.request import StyleLora
from dyme_adapters.errors import DymeError
from tests.engine.bench import TRANSFORMER_DEFAULTS, Bench, ask, distance
from tests.engine.single_file import DENOISER, original_tensors, save
from tests.engine.test_single_files import narrow_flux, quantized  # noqa: F401
from tests.engine.test_styles import as_diffusers, factors
from tests.pretend_gpu import pretend_gpu

REQUEST = ask(steps=2, width=32, height=32)
FAST = replace(REQUEST, steps=20, speed="fast")
AS_PUBLISHED, IN_FP8 = LoadOptions("float32", "cpu"), LoadOptions("float32", "cpu", weights="fp8")


@pytest.fixture(scope="module")
def flux(bench_of):
    return bench_of("flux-dev")


@pytest.fixture(scope="module")
def fp8(flux, tmp_path_factory):
    return Bench(load_model(str(flux.folder), IN_FP8), None, tmp_path_factory.mktemp("store"))


def held(model):
    return sum(weight_bytes(n, model.dtype, False) for n in (model.denoiser, *model.text.encoders))


def test_fp8_keeps_each_row_within_its_rounding_whatever_its_size():
    weight = torch.randn(4, 256) * torch.tensor([[1e-5], [1], [1e4], [0]])
    errors = (Packed.in_fp8(weight).widened(torch.float32) - weight).abs().amax(1)
    assert (errors <= weight.abs().amax(1) / 16).all()
    exact = weight[1:2].to(FP8).float()
    assert Packed.in_fp8(exact).widened(torch.float32).equal(exact)


def test_fp8_draws_what_diffusers_draws_from_the_rounded_weights(flux, fp8, tmp_path):
    """At both speeds, with an adapter and a style LoRA on every layer, the text encoders' too."""
    pipeline = type(flux.plain.pipeline).from_pretrained(flux.folder)
    networks = {"transformer": fp8.model.denoiser} | {
        reader.name: reader.encoder for reader in fp8.model.text.readers
    }
    for name, network in networks.items():
        assert {layer.packed.data.dtype for layer in packed_layers(network)} == {FP8}
        for path, layer in network.named_modules():
            if isinstance(layer, PackedLinear):
                getattr(pipeline, name).get_submodule(path).weight.data = layer.weight
    wide = Bench(borrow_model(pipeline, AS_PUBLISHED), None, tmp_path / "store")
    wide.model = type(wide.model)(
        pipeline, replace(fp8.model.facts, fingerprint=wide.model.facts.fingerprint)
    )
    ink = as_diffusers(factors(pipeline, ["transformer", "text_encoder"]))
    safetensors.torch.save_file(ink, tmp_path / "ink.safetensors")

    def styled(bench, request):
        work = replace(request, loras=(StyleLora("ink", 1),)), bench.erasure(["scar", "zazu"])
        return bench.image(*Engine(bench.model, bench.store, loras=tmp_path).run_all([work]))

    assert styled(fp8, REQUEST) == styled(wide, REQUEST) != fp8.draw(REQUEST, ["scar", "zazu"])
    assert styled(fp8, FAST) == styled(wide, FAST) != styled(fp8, replace(FAST, speed="exact"))
    plain = type(flux.plain)(pipeline, **TRANSFORMER_DEFAULTS)
    assert distance(fp8.draw(REQUEST), plain(REQUEST)) <= 1
    assert fp8.draw(REQUEST) != flux.draw(REQUEST)


def test_fp8_has_a_fingerprint_of_its_own_and_leaves_a_borrowed_pipeline_alone(flux, fp8):
    theirs = flux.plain.pipeline
    ours = borrow_model(theirs, replace(IN_FP8, dtype="bfloat16"))
    assert ours.facts.fingerprint == fp8.model.facts.fingerprint != flux.model.facts.fingerprint
    pairs = zip(*(packed_layers(model.denoiser) for model in (ours, fp8.model)), strict=True)
    assert all(one.weight.float().equal(other.weight) for one, other in pairs)
    assert not packed_layers(theirs.transformer)


def test_threads_share_packed_layers():
    """Under diffusers' own layerwise casting, a pass finds that another has narrowed its weight."""
    linear, inputs = torch.nn.Linear(256, 256), torch.randn(64, 256)
    layer = PackedLinear(linear, Packed.in_fp8(linear.weight.detach()), torch.float32)
    with ThreadPoolExecutor(4) as threads:
        first, *rest = threads.map(layer, [inputs] * 100)
    assert all(each.equal(first) for each in rest)


def test_text_encoders_wait_on_the_cpu_of_a_full_card_and_change_no_pixel(
    flux, fp8, tmp_path, monkeypatch
):
    def homes(network):
        return {layer.packed.data.device.type for layer in packed_layers(network)}

    monkeypatch.setattr("dyme.models.placement.free_bytes", lambda device: 10**9)
    for options, roomy, denoiser in ((AS_PUBLISHED, flux, set()), (IN_FP8, fp8, {"cuda"})):
        with pretend_gpu():
            bench = Bench(model := load_model(str(flux.folder), options), None, tmp_path)
            assert [*map(homes, (model.denoiser, *model.text.encoders))] == [
                denoiser,
                {"cpu"},
                {"cpu"},
            ]
            image = bench.draw(REQUEST)
        assert image == roomy.draw(REQUEST)
        assert model.facts.fingerprint == roomy.model.facts.fingerprint


def test_fp8_is_refused_on_a_mac(flux):
    with pretend_gpu("mps"), pytest.raises(DymeError, match="Metal has no fp8"):
        load_model(str(flux.folder), IN_FP8)


def beside_its_base(file, bench):
    ignore = shutil.ignore_patterns("diffusion_pytorch_model*")
    shutil.copytree(bench.folder, file.with_suffix(""), ignore=ignore)
    shutil.copytree(bench.folder / "vae", file.with_suffix("") / "vae", dirs_exist_ok=True)
    return str(file)


def write_gguf(file, bench, kind, changes=None):
    """Write a transformer as ComfyUI-GGUF does, and return the weights that the file stands for."""
    writer, meant = gguf.GGUFWriter(file, "flux"), {}
    for key, weight in (original_tensors(bench.plain.pipeline) | (changes or {})).items():
        if key.startswith(DENOISER):
            key, values = key.removeprefix(DENOISER), weight.numpy()
            if key == "txt_in.weight":  # Its rows do not fill whole blocks.
                writer.add_array(f"comfy.gguf.orig_shape.{key}", list(values.shape))
                values = values.reshape(-1, 256)
            own = kind if values.ndim == 2 and values.shape[1] % 32 == 0 else Type.F32
            own = Type.BF16 if key.startswith("final_layer") else own
            writer.add_tensor(key, blocks := gguf.quantize(values, own), raw_dtype=own)
            decoded = torch.tensor(gguf.dequantize(blocks, own))
            meant[key] = (decoded.half() if own == Type.Q8_0 else decoded).reshape(weight.shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return meant


@pytest.mark.parametrize("family", ["flux-dev", "sd3"])
def test_a_gguf_file_stays_packed_and_is_the_model_that_it_stands_for(bench_of, tmp_path, family):
    bench = bench_of(family)
    meant = write_gguf(file := tmp_path / "tuned.gguf", bench, Type.Q8_0)
    ours = Bench(load_model(beside_its_base(file, bench), AS_PUBLISHED), None, tmp_path / "store")
    wide = load_model(str(save(meant, tmp_path / "tuned.safetensors")), AS_PUBLISHED)
    assert ours.model.facts.fingerprint == wide.facts.fingerprint != bench.model.facts.fingerprint
    for request in (REQUEST, FAST):
        assert ours.draw(request, ["scar"]) == Bench(wide, None, tmp_path).draw(request, ["scar"])
    size = weight_bytes(ours.model.denoiser, torch.float32, False)
    assert size < weight_bytes(wide.denoiser, torch.float32, False) / 2
    assert denoiser_bytes(file, torch.float32, False) == pytest.approx(size, rel=0.25)


@pytest.mark.parametrize("kind", [Type.F16, Type.Q8_0])
def test_sd3_positions_get_back_the_axis_that_ggml_drops(bench_of, tmp_path, kind):
    bench, key = bench_of("sd3"), f"{DENOISER}pos_embed"
    flat = {key: original_tensors(bench.plain.pipeline)[key][0]}
    meant = write_gguf(file := tmp_path / "tuned.gguf", bench, kind, flat)
    model = load_model(beside_its_base(file, bench), AS_PUBLISHED)
    assert model.denoiser.pos_embed.pos_embed.equal(meant["pos_embed"][None].float())


@pytest.mark.parametrize("form", ["fp8", "gguf"])
def test_a_compiled_engine_widens_packed_weights_inside_its_one_graph(flux, fp8, tmp_path, form):
    model, graphs = fp8.model, []
    if form == "gguf":
        write_gguf(file := tmp_path / "tuned.gguf", flux, Type.Q4_0)
        model = load_model(beside_its_base(file, flux), AS_PUBLISHED)
    model = copy.copy(model)
    model.facts = replace(model.facts, width=32, height=32)
    engine = (bench := Bench(model, None, tmp_path / "store")).engine(max_rows=2)

    def backend(graph, inputs):
        graphs.append({each.dtype for each in inputs})
        return graph

    torch.compiler.reset()
    engine.compile(backend)
    (run,) = engine.run_all([(FAST, bench.erasure(["simba"]))])
    torch.compiler.reset()
    assert len(graphs) == 1 and (FP8 if form == "fp8" else torch.uint8) in graphs[0]
    assert distance(bench.image(run), bench.draw(FAST, ["simba"])) <= 1


@pytest.mark.parametrize("family", ["sd1", "sdxl"])
def test_a_u_net_in_fp8_is_smaller_and_draws_nearly_the_same_at_both_speeds(
    bench_of, tmp_path, family
):
    full = bench_of(family)
    ours = Bench(load_model(str(full.folder), IN_FP8), None, tmp_path)
    assert held(ours.model) < held(full.model)
    for request in (REQUEST, FAST):
        assert 0 < distance(ours.draw(request, ["simba"]), full.draw(request, ["simba"])) < 32


def test_a_scaled_fp8_file_stays_in_fp8_except_on_a_mac(flux, tmp_path):
    stored, _ = quantized(original_tensors(flux.plain.pipeline))
    file = beside_its_base(save(stored, tmp_path / "tuned.safetensors"), flux)
    model = load_model(file, AS_PUBLISHED)
    for network in (model.denoiser, model.text.encoders[1]):
        assert {layer.packed.data.dtype for layer in packed_layers(network)} == {FP8}
    with pretend_gpu("mps"):
        assert held(load_model(file, AS_PUBLISHED)) == held(flux.model) > held(model)


@pytest.mark.parametrize(
    ("kind", "changes", "kept", "cause"),
    [
        (Type.Q8_0, {}, 3000, "not a whole GGUF file"),
        (Type.MXFP4, {}, None, "quantised as MXFP4. dyme reads .*Q4_K"),
        (
            Type.Q8_0,
            {f"{DENOISER}img_in.weight": torch.ones(32, 96)},
            None,
            "x_embedder has the sh",
        ),
        (Type.Q8_0, {f"{DENOISER}extra.weight": torch.ones(2, 32)}, None, "no place for .*extra"),
    ],
)
def test_a_gguf_file_that_cannot_run_is_refused_with_the_cause(
    flux, tmp_path, kind, changes, kept, cause
):
    write_gguf(file := tmp_path / "tuned.gguf", flux, kind, changes)
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(BadModel, match=cause):
        load_model(beside_its_base(file, flux), AS_PUBLISHED)


def test_a_file_that_is_cut_short_is_refused_by_its_header_even_beside_a_folder(flux, tmp_path):
    """`dyme doctor` reads no more than that."""
    write_gguf(file := tmp_path / "tuned.gguf", flux, Type.Q8_0)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(BadModel, match="not a whole GGUF file"):
        supported_pipeline(beside_its_base(file, flux))


def test_a_u_net_that_is_published_alone_is_refused_as_that(bench_of, tmp_path):
    write_gguf(file := tmp_path / "tuned.gguf", bench_of("sd1"), Type.Q8_0)
    with pytest.raises(BadModel, match="a U-Net alone"):
        supported_pipeline(str(file))
