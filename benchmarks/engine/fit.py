"""Whether a model of Stable Diffusion's true shape goes through training, serving and parity."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.engine.baselines import Peft, Plain
from benchmarks.engine.random_weights import random_adapter, random_judge, stored
from benchmarks.engine.servers import flags, serving
from benchmarks.engine.setting import Setting, invented
from benchmarks.engine.timing import MB, measured
from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.engine.loaded import LoadedAdapter
from dyme.erasure.selection import Erasure
from dyme.request import Request
from dyme_adapters.store import Store
from dyme_training.recipes.gradient import GradientTrainer, batch_size
from dyme_training.recipes.sampler import PromptSampler
from dyme_training.settings import TrainSettings


def takedown(setting: Setting, judge: str | None) -> None:
    """The README's command for one's own model: from an upload to erased pictures in one batch."""
    judge = judge or str(random_judge("ViT-B-32-quickgelu", setting.scratch / "judge"))
    options = flags(model=setting.folder, dtype=setting.dtype, steps=setting.steps, judge=judge)
    prompts, started = ["Simba and a zebra", "a zebra", "Simba"], time.perf_counter()

    def reached(stage: str) -> None:
        print(f"{time.perf_counter() - started:6.0f} s  {stage}", flush=True)

    with serving("serve", *options, *flags(data=setting.scratch / "takedown")) as server:
        reached("ready, with the judge's bank drawn")
        api, listed = server.client, {"file": ("list.csv", "character\nSimba\n")}
        api.post("/takedowns", files=listed).raise_for_status()
        reached(f"uploaded: {server.generate(Request(prompts[0])).json()['error']['code']}")
        while (status := api.get("/concepts/simba").json())["state"] != "erased":
            if status["problem"]:
                raise SystemExit(status["problem"])
            time.sleep(1)
        reached(f"erased: the adapter is {status['adapter']['verification']['status']}")
        with ThreadPoolExecutor(len(prompts)) as clients:
            answers = clients.map(server.generate, map(Request, prompts))
            erasures = [answer.raise_for_status().json()["erasure"] for answer in answers]
        samples = dict(line.rsplit(" ", 1) for line in api.get("/metrics").text.splitlines())
    if [erasure["applied"] for erasure in erasures] != [["simba"], [], ["simba"]]:
        raise SystemExit(f"POST /generate ran the wrong adapters: {erasures}")
    rows = float(samples["dyme_batch_size_sum"]) / float(samples["dyme_batch_size_count"])
    guards = ", ".join(erasure["guard"] for erasure in erasures)
    reached(f"{len(prompts)} pictures, at {rows:.1f} rows a step; the guard: {guards}")


def update(setting: Setting, batch: int | None) -> None:
    """One update of the `composed` recipe, from random adapters in place of `instant`'s."""
    model, settings = setting.model, TrainSettings(steps=1, batch=batch)
    concepts = [Concept((name,)) for name in invented(4)]
    adapters = (random_adapter(model, concept.name, strength=0.1) for concept in concepts)
    loras = [LoadedAdapter.of(adapter, model).float32() for adapter in adapters]
    sampler, descend = (
        PromptSampler(concepts[:2], concepts[2:], ["zebra"], model.text),
        GradientTrainer(model, settings, None),
    )
    with measured() as cost:
        learned = descend(sampler, loras[:2], loras[2:], {}, lambda done: None)
    pairs = zip(loras, learned, strict=False)
    if all(new[path].up.equal(old[path].up) for old, new in pairs for path in new):
        print("The update moved nothing. In float16, loss scaling skips the first few.")
    networks = (model.denoiser, model.decode.vae, *model.text.encoders)
    weights = sum(weight.nbytes for network in networks for weight in network.parameters())
    print(
        f"\nOne update of {batch_size(model, settings)} prompt(s) at {model.facts.width}×"
        f"{model.facts.height}: {cost.seconds:.1f} s, and a peak of {cost.peak_bytes / MB:.0f} MB "
        f"beside {weights / MB:.0f} MB of weights"
    )


def parity(setting: Setting) -> None:
    model, store, pipeline = setting.model, Store(setting.scratch / "parity"), setting.pipeline()
    adapters = [random_adapter(model, name) for name in invented(2)]
    targets = tuple(stored(adapter, store) for adapter in adapters)
    request, engine = setting.request(), Engine(model, store)
    work = [(request, Erasure()), (request, Erasure(targets, "fused"))]
    bare, fused = (p.image for p in model.decode([run.latents for run in engine.run_all(work)]))
    merged = Peft(pipeline, adapters).merge(request, [target.concept for target in targets])
    print(f"\nThe largest difference in a pixel, {request.steps} step(s) at {request.width}")
    for name, pair in {
        "no adapter, against plain diffusers": (bare, Plain(pipeline)(request)),
        "fused, against peft": (fused, merged),
        "fused, against no adapter": (fused, bare),
    }.items():
        one, other = (np.asarray(image, int) for image in pair)
        print(f"{name:44} {np.abs(one - other).max():4}/255")
