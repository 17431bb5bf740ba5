"""Draws what the journal lacks, and records what each picture shows."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from PIL import Image

from dyme.engine.engine import Engine
from dyme.evaluation.fidelity import Fidelity
from dyme.evaluation.journal import Journal, Observation
from dyme.evaluation.methods import Drawing, Easel
from dyme.evaluation.scorers import ScorerName, open_scorer
from dyme.evaluation.suites import Suite
from dyme.evaluation.trials import Scope
from dyme.judge.judge import Judge, threshold
from dyme_adapters.canonical import canonical_json, digest_of

CHUNK = 48
"""Pictures are drawn and recorded together, so a resumed run forms the very same batches."""
THUMBNAIL = 128


class Studio:
    def __init__(
        self,
        bare: Engine,
        suite: Suite,
        scorer: ScorerName,
        judge: Judge | None,
        fidelity: Fidelity | None,
        journal: Journal,
    ) -> None:
        self.bare, self.suite, self.judge, self.fidelity = bare, suite, judge, fidelity
        self._score = open_scorer(scorer, suite, bare.model.facts, judge)
        self._journal = journal
        self._open: dict[Easel, Engine] = {}
        observer = (scorer, judge and judge.clip.fingerprint, fidelity and fidelity.name)
        model = (bare.model.facts.fingerprint, str(bare.model.dtype))
        self._context = _digest([model, observer, suite.hierarchy.to_records()])

    def observe(
        self, drawings: Sequence[Drawing | None], report: Callable[[float], None]
    ) -> list[Observation]:
        """None is a refusal. `report` is told the share that is done."""
        keys = {drawing: self._key(drawing) for drawing in dict.fromkeys(drawings) if drawing}
        found = {drawing: self._journal.get(key) for drawing, key in keys.items()}
        missing = defaultdict(list)
        for drawing in (drawing for drawing in found if found[drawing] is None):
            missing[drawing.easel].append(drawing)
        left = sum(map(len, missing.values()))
        for easel, alike in missing.items():
            for first in range(0, len(alike), CHUNK):
                chunk = alike[first : first + CHUNK]
                seen = dict(zip(chunk, self._draw(self._engine(easel), chunk), strict=True))
                self._journal.add({keys[drawing]: seen[drawing] for drawing in chunk})
                found |= seen
                left -= len(chunk)
                report(1 - left / len(found))
        return [(drawing and found[drawing]) or Observation() for drawing in drawings]

    def flagged(self, observation: Observation, scope: Scope) -> list[str]:
        """What the guard of a server that lists `scope` sees in the picture."""
        limit = threshold(len(scope.units))
        return [unit.id for unit in scope.units if observation.suspects.get(unit.id, 0) > limit]

    def _key(self, drawing: Drawing) -> str:
        request, erasure, easel = drawing
        return _digest([self._context, asdict(request), asdict(erasure), easel and easel.key])

    def _engine(self, easel: Easel | None) -> Engine:
        """One at a time, since an easel may hold a whole model."""
        if easel and easel not in self._open:
            self._open.clear()
            self._open[easel] = easel.open()
        return self._open[easel] if easel else self.bare

    def _draw(self, engine: Engine, drawings: Sequence[Drawing]) -> list[Observation]:
        """Without the safety checker, as in the paper: a withheld image would pass for erased."""
        runs = engine.run_all((request, erasure) for request, erasure, _ in drawings)
        pictures = engine.model.decode([run.latents for run in runs], checked=False)
        images = [picture.image for picture in pictures if picture.image]
        seen = iter(self._look(images) if images else ())
        return [next(seen) if picture.image else Observation() for picture in pictures]

    def _look(self, images: Sequence[Image.Image]) -> list[Observation]:
        sightings = zip(self._score(images), images, strict=True)
        seen = [Observation(sighting, thumbnail=_thumbnail(image)) for sighting, image in sightings]
        if self.judge:
            units, least = self.suite.hierarchy.leaves, threshold(1)
            for at, scores in enumerate(self.judge.scores(images, units).tolist()):
                suspects = {u.id: s for u, s in zip(units, scores, strict=True) if s > least}
                seen[at] = replace(seen[at], suspects=suspects)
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
