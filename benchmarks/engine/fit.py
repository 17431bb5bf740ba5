"""Whether a model of Stable Diffusion's true shape goes through training, serving and parity."""

import base64
import io
import subprocess
import sys
import time

import numpy as np
from PIL import Image

from benchmarks.engine.baselines import Peft, Plain
from benchmarks.engine.random_weights import random_adapter, stored
from benchmarks.engine.servers import flags, serving, threads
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
from tests.service.programs import DYME, environment


def commands(setting: Setting) -> None:
    """`dyme train --recipe instant`, then `dyme serve` and POST /generate."""
    (listed := setting.scratch / "list.csv").write_text("series,character\nThe Lion King,Simba\n")
    options = flags(model=setting.folder, dtype=setting.dtype, concepts=listed)
    options += flags(data=setting.scratch / "commands", recipe="instant", judge="none")
    started = time.perf_counter()
    command = [sys.executable, *DYME, "train", *options]
    subprocess.run(command, env=environment() | threads(), check=True)
    print(f"\ndyme train took {time.perf_counter() - started:.0f} s")
    request = Request("Simba and a zebra", "", 7, setting.steps, None, setting.size, setting.size)
    with serving("serve", *options) as server:
        answer = server.generate(request).raise_for_status().json()
    image = Image.open(io.BytesIO(base64.b64decode(answer["images"][0]["b64_json"])))
    if not (applied := answer["erasure"]["applied"]):
        raise SystemExit("POST /generate ran no adapter.")
    print(f"POST /generate gave {image.width}×{image.height} under {', '.join(applied)}")


def update(setting: Setting, batch: int | None) -> None:
    """One update of the `composed` recipe, from random adapters in place of `instant`'s."""
    model, settings = setting.model, TrainSettings(steps=1, batch=batch)
    concepts = [Concept((name,)) for name in invented(4)]
    adapters = (random_adapter(model, concept.name, strength=0.1) for concept in concepts)
    loras = [LoadedAdapter.of(adapter, model).float32() for adapter in adapters]
    sampler, descend = (
        PromptSampler(concepts[:2], concepts[2:], ["zebra"]),
        GradientTrainer(model, settings, None),
    )
    with measured() as cost:
        learned = descend(sampler, loras[:2], loras[2:], None, lambda done: None)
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
