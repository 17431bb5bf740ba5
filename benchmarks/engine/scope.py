"""The same traffic against a short list and a long one, from the prompt to the image."""

from dataclasses import replace

from benchmarks.engine.setting import Setting, invented
from benchmarks.engine.timing import MB, in_turns, print_costs
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.resolver import Resolver
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.erasure.selection import erasure_for
from dyme_adapters.store import Store

SCOPES = (10, 10_000)
IMAGES = 32
CACHE_BYTES = 8 * MB
"""Small enough that the long list's adapters keep pushing one another out."""


class Served:
    def __init__(self, setting: Setting, size: int) -> None:
        self.setting, self.names, store = setting, invented(size), Store(setting.scratch / "scope")
        concepts = [Concept((name,)) for name in self.names]
        self.release = setting.release(concepts, store, "none")
        self.resolver = Resolver(Hierarchy(concepts))
        self.engine = Engine(setting.model, store, EngineSettings(cache_bytes=CACHE_BYTES))
        self.most_bytes = 0

    def __call__(self) -> None:
        work = []
        for request in self.setting.mixed(self.names, IMAGES):
            resolution = self.resolver.resolve(request.prompt)
            erasure = erasure_for(resolution, self.release)
            work.append((replace(request, prompt=resolution.prompt), erasure))
        self.engine.model.decode([run.latents for run in self.engine.run_all(work)])
        self.most_bytes = max(self.most_bytes, self.engine.adapters.nbytes)


def scope(setting: Setting) -> None:
    sides = {f"a scope of {size:,}": Served(setting, size) for size in SCOPES}
    print_costs(f"{IMAGES} images of mixed subsets", in_turns(sides, setting.rounds))
    held = max(side.most_bytes for side in sides.values())
    print(f"the cache held at most {held / MB:.2f} of its {CACHE_BYTES / MB:.0f} MB")
