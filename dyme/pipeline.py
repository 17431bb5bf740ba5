"""Erasure in one process, with no server: for a notebook, a script, or `dyme generate`."""

import secrets
import warnings
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from diffusers import DiffusionPipeline
from PIL import Image

from dyme import demo
from dyme.arguments import checked
from dyme.bank import open_judge
from dyme.concepts.lists import read_list_file
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic.embedder import load_embedder
from dyme.detection.results import DEFAULT_FALSE_ALARMS, checked_rate
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.erasure.composition import Composition
from dyme.erasure.planning import Substitute
from dyme.erasure.selection import Erasure
from dyme.generator import Generation, Hits, Rules
from dyme.inputs import Picture, with_input
from dyme.marking.stamp import Stamp
from dyme.models.loading import borrow_model, load_model
from dyme.models.options import Dtype, LoadOptions, Weights
from dyme.offline import Result, generate_all
from dyme.request import Request, SchedulerName, Speed, StyleLora
from dyme_adapters.store import Store

OTHER_WEIGHTS = (
    "The store's adapters were made for other weights, so every listed concept is refused. "
    "Rounding a checkpoint to bfloat16, fp8 or GGUF, or fusing a LoRA into it, changes its "
    "weights. Run `dyme train` with the same --model and --weights."
)


class Pipeline:
    """A model, a list of concepts, and the adapters that `dyme train` or a server left in `store`.

    `model` is what `--model` takes, or a loaded diffusers pipeline, which stays as it is.
    With no `store` it reads the demo's. `judge` guards every image: an open_clip model, by default
    the one that suits `model`, or "none". It may flag `false_alarms` of innocent images. What
    it works out is kept in `banks`: by default in `store`, or for the demo's in the user's cache.
    `steps`, `guidance_scale` and `scheduler` replace the checkpoint's own defaults. `loras` is a
    folder of style LoRAs. `speed` is that of a call that names none. `weights="fp8"` holds the
    model in about half the memory.
    """

    @checked
    def __init__(
        self,
        model: str | Path | DiffusionPipeline = "demo",
        concepts: str | Path = demo.CONCEPTS,
        store: str | Path | None = None,
        *,
        judge: str | None = None,
        false_alarms: float = DEFAULT_FALSE_ALARMS,
        banks: str | Path | None = None,
        loras: str | Path | None = None,
        composition: Composition = "additive",
        substitute: Substitute = "absence",
        relevance: float = EngineSettings.relevance,
        speed: Speed = EngineSettings.speed,
        dtype: Dtype = "auto",
        weights: Weights = "auto",
        device: str = "auto",
        steps: int | None = None,
        guidance_scale: float | None = None,
        scheduler: SchedulerName | None = None,
    ) -> None:
        listed, rate = read_list_file(Path(concepts)), checked_rate(false_alarms)
        for warning in listed.warnings:
            warnings.warn(warning, stacklevel=3)
        self._hierarchy = listed.hierarchy
        self._resolver = Resolver(self._hierarchy, load_embedder())
        options = LoadOptions(dtype, device, steps, guidance_scale, scheduler, weights)
        adapters = Store(store or demo.STORE)
        if isinstance(model, str | Path):
            loaded = load_model(str(model), options)
        else:
            loaded = borrow_model(model, options)
        styles = Path(loras).expanduser() if loras else None
        settings = EngineSettings(relevance=relevance, substitute=substitute, speed=speed)
        self._engine = Engine(loaded, adapters, settings, styles)
        self._release = adapters.current(loaded.facts.fingerprint)
        if not self._release.entries and any(other.entries for other in adapters.all_current()):
            warnings.warn(OTHER_WEIGHTS, stacklevel=3)
        cache = Store(banks, create=False) if banks else None
        self._judge = open_judge(
            judge, loaded, adapters, cache=cache, false_alarms=rate, references=listed.png
        )
        if listed.pictures and not self._judge:
            warnings.warn("There is no judge, so the list's pictures are not used.", stacklevel=3)
        self._composition = composition

    @checked
    def __call__(
        self,
        prompt: str,
        *,
        negative_prompt: str | None = "",
        erase: Sequence[str] | Set[str] = (),
        seed: int | None = None,
        steps: int | None = None,
        guidance_scale: float | None = None,
        width: int | None = None,
        height: int | None = None,
        scheduler: SchedulerName | None = None,
        speed: Speed | None = None,
        weighted: bool = False,
        loras: Mapping[str, float] | Sequence[str] = (),
        image: Picture | None = None,
        mask: Picture | None = None,
        strength: float | None = None,
        bare: bool = False,
    ) -> Result:
        """Draw one image, or raise ConceptBlocked or OutputBlocked. `bare` erases nothing."""
        seed = secrets.randbits(32) if seed is None or seed == -1 else seed
        scales = loras if isinstance(loras, Mapping) else dict.fromkeys(loras, 1.0)
        styles = tuple(StyleLora(name, scale) for name, scale in scales.items())
        sampling = seed, steps, guidance_scale, width, height, scheduler
        request = Request(prompt, negative_prompt or "", *sampling, weighted, styles, speed=speed)
        facts = self._engine.model.facts
        request, picture = with_input(request, image, mask, strength, facts)
        if bare:
            loaded = self._engine.plan(request, Erasure(), picture)
            (drawn,) = self._engine.draw([loaded])
            remarks = loaded.plan.warnings + drawn.warnings + (picture.warnings if picture else ())
            stamp = Stamp.now(facts.name, edited=bool(picture))
            return Result(drawn.require(), seed, warnings=remarks, stamp=stamp)
        rules = Rules(
            self._hierarchy,
            lambda text, flagged: self._resolver.resolve(text, erase, flagged=flagged),
            self._release,
            self._composition,
            judged=bool(self._judge),
        )
        look = self._look if self._judge else None
        plan, draw = self._engine.plan, self._engine.draw
        (outcome,) = generate_all([Generation(request, picture)], rules, plan, draw, look)
        return Result.of(outcome, seed, facts.name)

    def _look(self, image: Image.Image, prompt: str) -> Hits:
        assert self._judge
        return self._judge.hits(image, self._hierarchy.guarded, self._release)
