"""Teaches the guard one concept, from the model's pictures of it and of what only resembles it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.detection.detector import Detector
from dyme.detection.embedding import Embedding
from dyme.detection.examples import ALIKE, Examples, nearest_other, own_threshold
from dyme.detection.gallery import NEAR_BEST, Gallery
from dyme.detection.results import DEFAULT_FALSE_ALARMS
from dyme_adapters.release import Calibration, Release
from dyme_adapters.store import Store

SEEN_RATE = 0.05
"""The judge sees a name in a picture that it fits better than all but this share of innocents."""
NARROW = 0.85
"""Examples whose threshold is over this are so alike that another backdrop may fall outside it."""
OWN_SPREAD, LEAST_SPREAD = 1.5, 0.015
"""A picture is the concept itself if its cosine distance to an own picture is at most 1.5 times
theirs to each other, plus 0.015. Anything further off may serve as a negative example."""


class Recognition:
    """What the guard will know of a concept once it is published, and what it then sees."""

    def __init__(
        self, detector: Detector, concept: Concept, listed: Sequence[Concept], release: Release
    ) -> None:
        self._detector, self._concept, self._release = detector, concept, release
        self._listed = (concept, *(each for each in listed if each.id != concept.id))
        nothing = torch.empty(0, detector.space.innocents.shape[-1])
        self.examples = Examples(nothing, nothing)
        self.own: float | None = None
        """The name's median score in the pictures that show it, or None if too few do."""

    def restore(self) -> bool:
        """Takes over what an earlier verification by this judge learnt, if that is still stored."""
        earlier = self._detector.calibration(self._concept, self._release)
        if not earlier or earlier.judge != self._detector.fingerprint:
            return False
        examples = self._detector.examples(earlier)
        self.own = earlier.own
        self._teach(examples or self.examples)
        return bool(examples or not earlier.examples)

    def learn(self, pictures: Sequence[Embedding]) -> None:
        """Keeps the regions in which the judge sees the name, if they all show the same thing."""
        if not (pictures := [each for each in pictures if len(each.vectors)]):
            return
        vectors, space = self.regions_in(pictures), self._detector.space
        agree = nearest_other(space.regions(vectors)) > ALIKE
        tried = {self._concept.id: replace(self.examples, positives=vectors[agree])}
        alone = self._detector.gallery([self._concept], None, tried)
        threshold = space.threshold(alone.best_innocent, SEEN_RATE)
        scores = torch.stack([self._name_scores(each).max() for each in pictures])
        seen = scores > threshold
        if seen.sum() > 1 or (seen.any() and any(map(self.shows, pictures))):
            self.own = round(float(scores[seen].median()), 4)
        if (seen & agree).sum() > 1:
            self._teach(replace(self.examples, positives=vectors[seen & agree]))

    @property
    def is_narrow(self) -> bool:
        return bool(len(self.examples.positives)) and own_threshold(self._positives) > NARROW

    def regions_in(self, pictures: Sequence[Embedding]) -> Tensor:
        """[picture, dimension]: of each one's regions that fit the name, the one that recurs most.

        A corner of the subject can fit the name best, and is like the corners of other things.
        """
        regions, chosen = [*map(self._regions, pictures)], []
        for picture, own in zip(pictures, regions, strict=True):
            scores = self._name_scores(picture)
            recurrence = torch.stack([(own @ other.T).amax(1) for other in regions]).mean(0)
            fitting = scores >= min(scores.max(), NEAR_BEST * scores.max())
            chosen.append(picture.vectors[int((recurrence + 2 * fitting).argmax())])
        return torch.stack([*map(torch.from_numpy, chosen)]).float()

    def scores(self, picture: Embedding, ids: Sequence[str] = ()) -> Tensor:
        """[region]: the guard's best score for those concepts, or else for this one."""
        if not len(picture.vectors):
            return torch.zeros(1)
        places = [self._gallery.places[id] for id in ids if id in self._gallery.places] or [0]
        return self._gallery.scores(picture, DEFAULT_FALSE_ALARMS)[:, places].amax(1)

    def shows(self, picture: Embedding, ids: Sequence[str] = ()) -> bool:
        return bool(self.scores(picture, ids).max() > 1)

    def others_in(self, picture: Embedding) -> set[str]:
        """The ids of the other listed concepts that the guard sees in a picture."""
        hits = self._gallery.detect(picture, DEFAULT_FALSE_ALARMS, {}, {}).hits
        return hits.keys() - {self._concept.id}

    def likeness(self, picture: Embedding) -> float:
        """The best cosine between any region and any of the concept's own, or 0 if it has none."""
        if not (len(self.examples.positives) and len(picture.vectors)):
            return 0
        return float((self._regions(picture) @ self._positives.T).max())

    def is_itself(self, picture: Embedding) -> bool:
        """Whether the judge cannot tell a picture from the concept's own."""
        if self.own is None or not len(self.examples.positives) or not len(picture.vectors):
            return self.shows(picture)
        spread = 1 - float(nearest_other(self._positives).median())
        close = 1 - self.likeness(picture) <= OWN_SPREAD * spread + LEAST_SPREAD
        return self.shows(picture) and (close or bool(self._name_scores(picture).max() >= self.own))

    def excuse(self, pictures: Sequence[Embedding]) -> None:
        """Keeps as negatives the regions that resemble the concept and are something else."""
        found = [self.examples.negatives]
        for picture in pictures:
            if self.scores(picture).max() > 1 / 2 and not self.is_itself(picture):
                best = int(self.scores(picture).argmax())
                found.append(torch.from_numpy(picture.vectors[best, None]).float())
        if len(found) > 1:
            self._teach(replace(self.examples, negatives=torch.cat(found)))

    def calibration(self, store: Store, drawable: bool) -> Calibration:
        """Puts the examples in `store`. `drawable` is whether the model knows the name."""
        detector, kept = self._detector, any(map(len, vars(self.examples).values()))
        digest = detector.keep_examples(self.examples, store) if kept else ""
        unseen = drawable and self.own is None
        return Calibration(detector.fingerprint, self.own, unseen=unseen, examples=digest)

    def _teach(self, examples: Examples) -> None:
        self.examples = examples
        vars(self).pop("_gallery", None)

    @cached_property
    def _gallery(self) -> Gallery:
        tried = {self._concept.id: self.examples}
        return self._detector.gallery(self._listed, self._release, tried)

    @property
    def _positives(self) -> Tensor:
        return self._detector.space.regions(self.examples.positives)

    def _regions(self, picture: Embedding) -> Tensor:
        return self._detector.space.regions(torch.from_numpy(picture.vectors))

    def _name_scores(self, picture: Embedding) -> Tensor:
        return self._gallery.space.scores(self._regions(picture), self._gallery.captions[:1])[:, 0]
