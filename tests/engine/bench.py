"""One model, with the engine on one side and plain diffusers and peft on the other."""

from functools import cached_property

import numpy as np
from diffusers import DiffusionPipeline

from benchmarks.engine.baselines import Peft, Plain
from benchmarks.engine.random_weights import random_adapter, stored
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.erasure.selection import Erasure
from dyme.request import Request
from dyme_adapters.store import Store

NAMES = ("Simba", "Nala", "Timon", "Pumbaa", "Zazu", "Rafiki", "Scar")
TRANSFORMER_DEFAULTS = {"width": 64, "height": 64, "max_sequence_length": 24}
FAMILIES = ("sd1", "sd2", "sdxl", "flux-dev", "sd3")


class Bench:
    """Zazu's adapter is too wide to stay in factors, and Scar's is on every projection."""

    def __init__(self, model, folder, store):
        self.model, self.folder, self.store = model, folder, Store(store)
        odd = {
            "Timon": {"rank": 3, "layers": model.adapted_layers("v")},
            "Zazu": {"rank": 56},
            "Scar": {"rank": 2, "layers": list(model.layers)},
        }
        self.adapters = [random_adapter(model, n, strength=2, **odd.get(n, {})) for n in NAMES]
        self.targets = {a.manifest.concept: stored(a, self.store) for a in self.adapters}

    @cached_property
    def plain(self):
        pipeline = DiffusionPipeline.from_pretrained(self.folder, dtype=self.model.dtype)
        return Plain(pipeline.to(self.model.device))

    @cached_property
    def peft(self):
        return Peft(self.plain.pipeline, self.adapters, **self.plain.defaults)

    def engine(self, **settings):
        return Engine(self.model, self.store, EngineSettings(**settings))

    def erasure(self, concepts=(), composition="additive"):
        return Erasure(tuple(self.targets[concept] for concept in concepts), composition)

    def draw(self, request, concepts=(), composition="additive", **settings):
        (run,) = self.engine(**settings).run_all([(request, self.erasure(concepts, composition))])
        return self.image(run)

    def plan(self, request, erasure, **settings):
        return self.engine(**settings).plan(request, erasure).plan

    def image(self, run):
        return self.model.decode([run.latents])[0].image


def join(engine, request, erasure=None):
    return engine.scheduler.submit(engine.plan(request, erasure or Erasure()))


def finished(engine, *images):
    return [engine.scheduler.finish(image) for image in images]


def ask(prompt="Simba and a zebra", **fields):
    return Request(prompt, **{"seed": 7, "steps": 3, "guidance_scale": 4.0} | fields)


def distance(one, other):
    """The largest difference in any pixel, in 255ths."""
    assert one.size == other.size
    return int(np.abs(np.asarray(one, int) - np.asarray(other, int)).max())
