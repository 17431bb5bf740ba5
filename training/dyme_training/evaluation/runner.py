"""Draws the pictures that the cache lacks, and records what each shows."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import NamedTuple

from PIL import Image

from dyme.engine.engine import Engine
from dyme.errors import ConceptBlocked
from dyme.inputs import InputPicture
from dyme.judge.hit import Hit, Origin
from dyme.judge.judge import Judge
from dyme.models.decoder import Picture
from dyme.request import Edit
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_adapters.release import Release
from dyme_training.evaluation.cache import Observation, ResultCache
from dyme_training.evaluation.fidelity import Fidelity
from dyme_training.evaluation.methods import EngineFactory, ImageSpec
from dyme_training.evaluation.scorers import ScorerName, open_scorer
from dyme_training.evaluation.suites import Suite
from dyme_training.evaluation.trials import EvalScope

CHUNK = 48
"""Pictures are drawn and recorded together, so a resumed run forms the very same batches."""
THUMBNAIL = 128


class Watch(NamedTuple):
    """What a guard looks for, and the release whose calibrations it goes by."""

    scope: EvalScope
    release: Release


class EvalRunner:
    """Turns image specs into observations, for one list and one scorer."""

    def __init__(
        self,
        bare: Engine,
        suite: Suite,
        scorer: ScorerName,
        judge: Judge | None,
        fidelity: Fidelity | None,
        cache: ResultCache,
    ) -> None:
        self.bare, self.suite, self.judge, self.fidelity = bare, suite, judge, fidelity
        self._score = open_scorer(scorer, suite, bare.model.facts, judge)
        self._cache = cache
        self.inputs: dict[Edit, InputPicture] = {}
        """The pictures that requests start from."""
        self._open: dict[EngineFactory, Engine] = {}
        observer = (scorer, judge and judge.clip.fingerprint, fidelity and fidelity.name)
        model = (bare.model.facts.fingerprint, str(bare.model.dtype))
        self._context = _digest([model, observer, suite.hierarchy.to_records()])

    def observe(
        self,
        specs: Sequence[ImageSpec],
        report: Callable[[float], None],
        watch: Watch | None = None,
    ) -> list[Observation]:
        """Gives each spec's observation, and tells `report` the share that is done."""
        keys = {spec: self._key(spec, watch) for spec in specs}
        found = {spec: self._cache.get(key) for spec, key in keys.items()}
        missing = defaultdict(list)
        for spec in (spec for spec in found if found[spec] is None):
            missing[spec.factory].append(spec)
        left = sum(map(len, missing.values()))
        for factory, alike in missing.items():
            for first in range(0, len(alike), CHUNK):
                chunk = alike[first : first + CHUNK]
                seen = self._draw(self._engine(factory), chunk, watch)
                self._cache.add({keys[spec]: each for spec, each in seen.items()})
                found |= seen
                left -= len(chunk)
                report(1 - left / len(found))
        return [found[spec] or Observation() for spec in specs]

    def hits(self, image: Image.Image, watch: Watch, origin: Origin = "edited") -> dict[str, Hit]:
        """What the guard sees in a picture, and where."""
        units, release = watch.scope.units, watch.release
        return self.judge.hits([image], units, release, origin)[0] if self.judge else {}

    def shown(self, image: Image.Image) -> frozenset[str]:
        """What the scorer sees in it."""
        return self._score([image])[0].shown

    def picture(self, spec: ImageSpec) -> Image.Image:
        return self._pictures(self._engine(spec.factory), [spec])[spec].require()

    def kept_picture(self, spec: ImageSpec) -> Image.Image:
        """The whole picture, which the cache keeps for those that are inputs."""
        return self._cache.picture(self._key(spec), lambda: self.picture(spec))

    def _key(self, spec: ImageSpec, watch: Watch | None = None) -> str:
        request, erasure, factory = spec
        erased = [[*map(asdict, erasure.targets)], erasure.composition, erasure.segments]
        parts = [self._context, asdict(request), erased, factory and factory.key]
        return _digest([*parts, watch.scope.label, watch.release.id] if watch else parts)

    def _engine(self, factory: EngineFactory | None) -> Engine:
        """Opens a factory's engine and closes the last, since each may hold a whole model."""
        if factory and factory not in self._open:
            self._open.clear()
            self._open[factory] = factory.open()
        return self._open[factory] if factory else self.bare

    def _pictures(self, engine: Engine, specs: Sequence[ImageSpec]) -> dict[ImageSpec, Picture]:
        """Draws each spec that planning does not refuse.

        There is no safety checker: a withheld image would pass for erased.
        """
        plans = {}
        for spec in specs:
            edit = spec.request.edit
            source = self.inputs[replace(edit, redrawn=())] if edit else None
            with suppress(ConceptBlocked):
                plans[spec] = engine.plan(spec.request, spec.erasure, source)
        latents = [run.latents for run in engine.run_plans(plans.values())]
        pictures = engine.model.decode(latents, checked=False) if latents else []
        return dict(zip(plans, pictures, strict=True))

    def _draw(
        self, engine: Engine, specs: Sequence[ImageSpec], watch: Watch | None
    ) -> dict[ImageSpec, Observation]:
        pictures = self._pictures(engine, specs)
        images = [picture.image for picture in pictures.values() if picture.image]
        looked = iter(self._look(images) if images else ())
        seen = {}
        for spec, picture in pictures.items():
            seen[spec] = next(looked) if picture.image else Observation()
            if watch and picture.image:
                hits = self.hits(picture.image, watch, "edited" if spec.request.edit else "drawn")
                scores = {id: hit.score for id, hit in hits.items()}
                seen[spec] = replace(seen[spec], suspects=scores)
        return seen

    def _look(self, images: Sequence[Image.Image]) -> list[Observation]:
        detections = zip(self._score(images), images, strict=True)
        seen = [
            Observation(detection, thumbnail=_thumbnail(image)) for detection, image in detections
        ]
        if self.fidelity:
            for at, features in enumerate(self.fidelity.features(images)):
                seen[at] = replace(seen[at], features=features.numpy().tobytes())
        return seen


def _digest(value: object) -> str:
    return digest_of(canonical_json(value).encode())


def _thumbnail(image: Image.Image) -> bytes:
    small, file = image.copy(), io.BytesIO()
    small.thumbnail((THUMBNAIL, THUMBNAIL))
    small.save(file, "JPEG", quality=85)
    return file.getvalue()
