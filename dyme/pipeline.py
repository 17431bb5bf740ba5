"""Erasure in one process, with no server: for a notebook, a script, or `dyme generate`."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from dyme import demo
from dyme.concepts.lists import read_list_file
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic.embedder import load_embedder
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.erasure.composition import Composition
from dyme.erasure.selection import Erasure, erasure_for
from dyme.errors import OutputBlocked
from dyme.judge.judge import open_judge
from dyme.models.loading import load_model
from dyme.models.options import Dtype, LoadOptions
from dyme.request import Request, SchedulerName
from dyme_adapters.store import Store

FAULTS = {
    "nan": "The model's output was NaN. Try the dtype float32.",
    "unsafe": "The checkpoint's safety checker withheld the image.",
}


@dataclass(frozen=True)
class Result:
    image: Image.Image
    seed: int
    concepts: tuple[dict[str, str], ...] = ()
    """The erasure subset: each concept's id and name, the reason, and the words matched."""
    applied: tuple[str, ...] = ()
    """The ids of the concepts whose adapters ran."""
    warnings: tuple[str, ...] = ()


class Pipeline:
    """A model, a list of concepts, and the adapters that `dyme train` left in `store`.

    With no `store` it reads the demo's. `judge` turns on the output guard: an open_clip model,
    or None for the one that suits the model.
    """

    def __init__(
        self,
        model: str | Path = "demo",
        concepts: str | Path = demo.CONCEPTS,
        store: str | Path | None = None,
        *,
        judge: str | None = "none",
        composition: Composition = "additive",
        relevance: float = EngineSettings.relevance,
        dtype: Dtype = "auto",
    ) -> None:
        self._hierarchy = read_list_file(Path(concepts)).hierarchy
        self._resolver = Resolver(self._hierarchy, load_embedder())
        adapters, loaded = Store(store or demo.STORE), load_model(str(model), LoadOptions(dtype))
        self._engine = Engine(loaded, adapters, EngineSettings(relevance=relevance))
        self._release = adapters.offered(loaded.facts.fingerprint)
        self._judge = open_judge(judge, loaded, adapters)
        self._composition = composition

    def __call__(
        self,
        prompt: str,
        *,
        negative_prompt: str = "",
        erase: Sequence[str] = (),
        seed: int | None = None,
        steps: int | None = None,
        guidance_scale: float | None = None,
        width: int | None = None,
        height: int | None = None,
        scheduler: SchedulerName | None = None,
        bare: bool = False,
    ) -> Result:
        """Raises ConceptBlocked if a listed concept has no adapter. `bare` erases nothing."""
        seed = secrets.randbits(32) if seed is None else seed
        request = Request(
            prompt, negative_prompt, seed, steps, guidance_scale, width, height, scheduler
        )
        if bare:
            return self._draw(request, Erasure())
        result = self._erased(request, erase, flagged=())
        if flagged := self._shown(result.image):
            result = self._erased(request, erase, flagged)
            if again := self._shown(result.image):
                name = self._hierarchy[again[0]].name
                raise OutputBlocked(f'The guard saw "{name}" in the image, and in its retry.')
        return result

    def _erased(self, request: Request, erase: Sequence[str], flagged: Sequence[str]) -> Result:
        resolution = self._resolver.resolve(request.prompt, erase, flagged=flagged)
        unjudged = self._judge is None
        erasure = erasure_for(
            resolution, self._release, self._composition, any_composition=unjudged
        )
        result = self._draw(replace(request, prompt=resolution.prompt), erasure)
        return replace(result, concepts=tuple(member.record() for member in resolution.concepts))

    def _draw(self, request: Request, erasure: Erasure) -> Result:
        (run,) = self._engine.run_all([(request, erasure)])
        (picture,) = self._engine.model.decode([run.latents])
        if picture.image is None:
            raise OutputBlocked(FAULTS[str(picture.fault)])
        return Result(picture.image, request.seed, applied=run.applied, warnings=run.warnings)

    def _shown(self, image: Image.Image) -> list[str]:
        return list(self._judge.hits([image], self._hierarchy.leaves)[0]) if self._judge else []
