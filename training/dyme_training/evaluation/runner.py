"""Draws the pictures that the cache lacks, and records what each shows."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial

import torch
from PIL import Image

from dyme.blame import PhraseResponses
from dyme.detection.detector import Detector
from dyme.engine.engine import Engine
from dyme.erasure.filtering import FilteredPlan, filtered_plan
from dyme.erasure.selection import Erasure
from dyme.errors import ConceptBlocked
from dyme.generator import Generation, Hits
from dyme.inputs import InputPicture
from dyme.models.decoder import Picture
from dyme.offline import Outcome, generate_all
from dyme.request import Edit
from dyme_adapters.canonical import canonical_json, digest_of
from dyme_training.batching import batches
from dyme_training.evaluation.cache import Observation, ResultCache
from dyme_training.evaluation.fidelity import Fidelity
from dyme_training.evaluation.methods import EngineFactory, Guarded, ImageSpec
from dyme_training.evaluation.scorers import ScorerName, open_scorer
from dyme_training.evaluation.suites import Suite

CHUNK = 48
"""Pictures are drawn and recorded together, so a resumed run forms the very same batches."""
THUMBNAIL = 128


class EvalRunner:
    """Turns image specs into observations, for one list and one scorer."""

    def __init__(
        self,
        bare: Engine,
        suite: Suite,
        scorer: ScorerName,
        judge: Detector | None,
        fidelity: Fidelity | None,
        cache: ResultCache,
    ) -> None:
        self.bare, self.suite, self.judge, self.fidelity = bare, suite, judge, fidelity
        self._score = open_scorer(scorer, suite, bare, judge)
        self._cache = cache
        self.inputs: dict[Edit, InputPicture] = {}
        """The pictures that requests start from."""
        self._open: dict[EngineFactory, Engine] = {}
        judged = judge and (judge.fingerprint, judge.false_alarms)
        observer = (scorer, judged, fidelity and fidelity.name)
        model = (bare.model.facts.fingerprint, str(bare.model.dtype))
        self._context = _digest([model, observer, suite.hierarchy.to_records()])

    def observe(
        self,
        specs: Sequence[ImageSpec],
        report: Callable[[float], None],
    ) -> list[Observation]:
        """Gives each spec's observation, and tells `report` the share that is done."""
        keys = {spec: self._key(spec) for spec in specs}
        found = {spec: self._cache.get(key) for spec, key in keys.items()}
        missing = defaultdict(list)
        for spec in (spec for spec in found if found[spec] is None):
            missing[spec.factory, spec.guard].append(spec)
        left = sum(map(len, missing.values()))
        for alike in missing.values():
            for chunk in batches(alike, CHUNK):
                seen = self._observed(self._draw(chunk))
                self._cache.add({keys[spec]: each for spec, each in seen.items()})
                found |= seen
                left -= len(chunk)
                report(1 - left / len(found))
        return [found[spec] or Observation() for spec in specs]

    def shown(self, image: Image.Image) -> frozenset[str]:
        """The ids of the concepts and bystanders that the scorer sees in a picture."""
        return self._score([image])[0].shown

    def kept_picture(self, spec: ImageSpec) -> Image.Image:
        """Draws a picture that is to be an input, or reads it from the cache."""

        def draw() -> Image.Image:
            plan = self.bare.plan(spec.request, spec.erasure)
            return self.bare.draw([plan], safety_checker=False)[0].require()

        return self._cache.picture(self._key(spec), draw)

    def _key(self, spec: ImageSpec) -> str:
        request, erasure, factory, guard = spec
        erased = [[*map(asdict, erasure.targets)], erasure.composition, erasure.segments]
        parts = [self._context, asdict(request), erased, factory and factory.key]
        if guard:
            parts += [guard.scope.label, guard.release_id, guard.rules.composition]
        return _digest(parts)

    def _engine(self, factory: EngineFactory | None) -> Engine:
        """Opens a factory's engine and closes the last, since each may hold a whole model."""
        if factory and factory not in self._open:
            self._open.clear()
            self._open[factory] = factory.open()
        return self._open[factory] if factory else self.bare

    def _draw(self, specs: Sequence[ImageSpec]) -> dict[ImageSpec, Image.Image | None]:
        """Draws specs of one factory and one guard. A refusal, or NaN, gives no image.

        There is no safety checker: a withheld image would pass for erased.
        """
        engine, guard = self._engine(specs[0].factory), specs[0].guard
        inputs = {
            spec: self.inputs[edit] if (edit := spec.request.edit) else None for spec in specs
        }
        if guard:
            outcomes = self._guarded(
                guard, engine, [Generation(s.request, inputs[s]) for s in specs]
            )
            images = [None if isinstance(each, Exception) else each.image for each in outcomes]
            return dict(zip(specs, images, strict=True))
        plans = {}
        for spec in specs:
            with suppress(ConceptBlocked):
                plans[spec] = engine.plan(spec.request, spec.erasure, inputs[spec])
        drawn = zip(plans, engine.draw(plans.values(), safety_checker=False), strict=True)
        return dict.fromkeys(specs) | {spec: picture.image for spec, picture in drawn}

    def _guarded(self, guard: Guarded, engine: Engine, images: list[Generation]) -> list[Outcome]:
        """Runs the generator. With no release, the bare engine is the gateway's upstream."""
        judge, units, rules = self.judge, guard.scope.units, guard.rules
        assert judge, "a guarded method has a judge"
        draw = partial(engine.draw, safety_checker=False)
        if (release := rules.release) is not None:
            return generate_all(
                images, rules, engine.plan, draw, lambda image, _: judge.hits(image, units, release)
            )
        responses = PhraseResponses(judge)

        def upstream(plans: Iterable[FilteredPlan]) -> list[Picture]:
            return draw(engine.plan(each.plan.request, Erasure(), each.picture) for each in plans)

        def look(image: Image.Image, prompt: str) -> Hits:
            detect, (embedding,) = partial(judge.detect, concepts=units), judge.embed([image])
            return responses.detected(detect, embedding, prompt, rules.concepts).hits

        plan = partial(filtered_plan, responses=responses)
        return generate_all(images, rules, plan, upstream, look)

    def _observed(self, drawn: dict[ImageSpec, Image.Image | None]) -> dict[ImageSpec, Observation]:
        seen = dict.fromkeys(drawn, Observation())
        if images := {spec: image for spec, image in drawn.items() if image}:
            batch = [*images.values()]
            features = (
                self.fidelity.features(batch) if self.fidelity else torch.empty(len(batch), 0)
            )
            for spec, found, row in zip(images, self._score(batch), features, strict=True):
                seen[spec] = Observation(found, row.numpy().tobytes(), _thumbnail(images[spec]))
        return seen


def _digest(value: object) -> str:
    return digest_of(canonical_json(value).encode())


def _thumbnail(image: Image.Image) -> bytes:
    small, file = image.copy(), io.BytesIO()
    small.thumbnail((THUMBNAIL, THUMBNAIL))
    small.save(file, "JPEG", quality=85)
    return file.getvalue()
