"""Erasure in one process, with no server: for a notebook, a script, or `dyme generate`."""

import secrets
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from diffusers import DiffusionPipeline
from huggingface_hub.constants import HF_ASSETS_CACHE
from PIL import Image

from dyme import demo
from dyme.arguments import checked
from dyme.concepts.lists import read_list_file
from dyme.concepts.resolution import Resolution
from dyme.concepts.resolver import Resolver
from dyme.concepts.semantic.embedder import load_embedder
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.erasure import locating
from dyme.erasure.composition import Composition
from dyme.erasure.guard import Guard
from dyme.erasure.input_check import InputCheck, style_remarks
from dyme.erasure.planning import Substitute
from dyme.erasure.selection import Erasure, erased_members, erasure_for
from dyme.errors import BadRequest
from dyme.inputs import LARGEST_AREA, Picture, given_input
from dyme.judge.hit import Hit, Origin
from dyme.judge.inspector import Inspector
from dyme.judge.judge import open_judge
from dyme.judge.matcher import DEFAULT_MATCHER
from dyme.judge.matcher.matcher import matcher_for
from dyme.models.loading import borrow_model, load_model
from dyme.models.options import Dtype, LoadOptions
from dyme.request import Request, SchedulerName, StyleLora
from dyme_adapters.store import Store

OTHER_WEIGHTS = (
    "The store's adapters were made for other weights, so every listed concept is refused. "
    "Rounding a checkpoint to bfloat16, or fusing a LoRA into it, changes its weights."
)


@dataclass(frozen=True)
class Result:
    """An image, and what was erased from it."""

    image: Image.Image
    seed: int
    concepts: tuple[dict[str, str], ...] = ()
    """The erasure subset: each concept's id and name, the reason, and the words matched."""
    applied: tuple[str, ...] = ()
    """The ids of the concepts that were acted against, by an adapter or a stand-in."""
    warnings: tuple[str, ...] = ()


class Pipeline:
    """A model, a list of concepts, and the adapters that `dyme train` left in `store`.

    `model` is what `--model` takes, or a loaded diffusers pipeline, which stays as it is.
    With no `store` it reads the demo's. `judge` turns on the output guard: an open_clip model,
    or None for the one that suits the model. Its bank is kept in `banks`: by default in `store`,
    or for the demo's in the user's cache. `steps`, `guidance_scale` and `scheduler` replace the
    checkpoint's own defaults. If the list has reference pictures, `matcher` looks for them, with or
    without a judge. `loras` is a folder of style LoRAs.
    """

    @checked
    def __init__(
        self,
        model: str | Path | DiffusionPipeline = "demo",
        concepts: str | Path = demo.CONCEPTS,
        store: str | Path | None = None,
        *,
        judge: str | None = "none",
        matcher: str = DEFAULT_MATCHER,
        banks: str | Path | None = None,
        loras: str | Path | None = None,
        composition: Composition = "additive",
        substitute: Substitute = "absence",
        relevance: float = EngineSettings.relevance,
        dtype: Dtype = "auto",
        device: str = "auto",
        steps: int | None = None,
        guidance_scale: float | None = None,
        scheduler: SchedulerName | None = None,
    ) -> None:
        listed = read_list_file(Path(concepts))
        self._hierarchy = listed.hierarchy
        self._resolver = Resolver(self._hierarchy, load_embedder())
        options = LoadOptions(dtype, device, steps, guidance_scale, scheduler)
        adapters = Store(store or demo.STORE)
        bundled = Path(adapters.bucket.location).resolve() == demo.STORE.resolve()
        banks = banks or (Path(HF_ASSETS_CACHE, "dyme") if bundled else adapters.bucket.location)
        if isinstance(model, str | Path):
            loaded = load_model(str(model), options)
        else:
            loaded = borrow_model(model, options)
        styles = Path(loras).expanduser() if loras else None
        self._engine = Engine(
            loaded, adapters, EngineSettings(relevance=relevance, substitute=substitute), styles
        )
        self._release = adapters.offered(loaded.facts.fingerprint)
        if not self._release.entries and adapters.offers():
            warnings.warn(OTHER_WEIGHTS, stacklevel=3)
        self._judge = open_judge(judge, loaded, Store(banks, create=False))
        self._inspector = Inspector(self._judge, matcher_for(listed, matcher, loaded.device))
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
        weighted: bool = False,
        loras: Mapping[str, float] | Sequence[str] = (),
        image: Picture | None = None,
        mask: Picture | None = None,
        strength: float | None = None,
        bare: bool = False,
    ) -> Result:
        """Draw one image, or raise ConceptBlocked or OutputBlocked. `bare` erases nothing."""
        seed = secrets.randbits(32) if seed is None else seed
        scales = loras if isinstance(loras, Mapping) else dict.fromkeys(loras, 1.0)
        styles = tuple(StyleLora(name, scale) for name, scale in scales.items())
        sampling = seed, steps, guidance_scale, width, height, scheduler
        request = Request(prompt, negative_prompt or "", *sampling, weighted, styles)
        check, facts = None, self._engine.model.facts
        if image is not None:
            facts.check(request)
            edit, picture = given_input(image, mask, strength)
            most = max(LARGEST_AREA * facts.width * facts.height, (width or 0) * (height or 0))
            check = InputCheck(picture.fitted(width, height, facts, most), clear=bare)
            request = replace(request, edit=edit)
        elif mask is not None or strength is not None:
            raise BadRequest(
                "strength" if mask is None else "mask", "needs an image to start from."
            )
        if bare:
            return self._draw(request, Resolution(prompt), Erasure(), check)
        return self._erased(request, erase, check)

    def _erased(self, request: Request, erase: Iterable[str], check: InputCheck | None) -> Result:
        if check and self._inspector:
            locating.run(check.search(self._hierarchy), self._hits)

        def select(flagged: Sequence[str]) -> tuple[Resolution, Erasure]:
            flagged = (*flagged, *(check.found if check else ()))
            found = self._resolver.resolve(request.prompt, erase, flagged=flagged)
            found = check.explained(found) if check else found
            return found, erasure_for(
                found,
                self._release,
                self._composition,
                any_composition=not self._judge,
                flagged=flagged,
            )

        guard, selection = Guard(), select(())
        while True:
            result = self._draw(request, *selection, check)
            hits = self._hits(result.image, "edited" if check or request.loras else "drawn")
            if not (retry := guard.review([self._hierarchy[id] for id in hits], select)):
                remarks = (*result.warnings, *style_remarks(request, bool(self._inspector)))
                return replace(result, warnings=remarks)
            if check:
                locating.run(check.redraw_too(result.image, hits, self._hierarchy), self._hits)
            selection = retry

    def _draw(
        self, request: Request, found: Resolution, erasure: Erasure, check: InputCheck | None
    ) -> Result:
        request = check.applied_to(request) if check else request
        loaded = self._engine.plan(request, erasure, check.picture if check else None)
        (sequence,) = self._engine.run_plans([loaded])
        (picture,), plan = self._engine.model.decode([sequence.latents]), sequence.plan
        remarks = plan.warnings + picture.warnings + (check.warnings if check else ())
        erased = tuple(member.record() for member in erased_members(found, plan))
        return Result(picture.require(), request.seed, erased, plan.applied, remarks)

    def _hits(self, image: Image.Image, origin: Origin = "edited") -> dict[str, Hit]:
        return self._inspector.hits([image], self._hierarchy.guarded, self._release, origin)[0]
