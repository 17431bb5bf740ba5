"""Says where a picture shows the subject of a concept's reference pictures.

Tiles at three scales give a heat map for each likely concept. The hottest regions are cropped as
the references were, and each crop is compared with the templates of all the concepts.
"""

import io
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from dyme.concepts.concept import Concept
from dyme.concepts.lists import ConceptList
from dyme.errors import MatcherUnavailable
from dyme.judge.hit import Box, Hit
from dyme.judge.matcher.encoder import Features, ImageEncoder
from dyme.judge.matcher.regions import CORE, WHOLE, framed, heat_map, hottest, overlap
from dyme.judge.matcher.templates import (
    COARSE,
    CROP_PATCHES,
    Template,
    calibrated,
    cohort_of,
    templates_of,
)
from dyme.judge.views import views

SIDES = (1, 0.6, 1 / 3)
"""Of tiles, as shares of the picture's shorter side."""
TILE_PATCHES = 7
WIDEST = 4
"""A longer picture is padded to this shape, which bounds its tiles."""
LIKELY, CROPS, SHORTLIST = 32, 16, 12
"""The most concepts that get a heat map, crops of a picture, and templates compared with a crop."""
FAINTEST = 0.8
"""The share of its threshold that a concept's likest patch must reach for a closer look."""
RETRY_SECONDS = 10


class _Gallery(NamedTuple):
    """The templates of some concepts, stacked."""

    ids: list[str]
    templates: list[Template]
    wholes: Tensor  # [template, embedding]
    prototypes: Tensor  # [template, embedding]: the mean part, over the threshold


class PictureMatcher:
    """Loads its encoder when it is first asked about a concept that has pictures."""

    def __init__(self, name: str, device: torch.device, png: Callable[[str], bytes]) -> None:
        """`png` gives a reference picture by its digest."""
        self.name, self._device, self._png = name, device, png
        self._lock = threading.Lock()
        self._failure: tuple[float, MatcherUnavailable] | None = None
        self._templates: dict[tuple[str, ...], list[Template]] = {}

    def hits(
        self, images: Sequence[Image.Image], concepts: Sequence[Concept]
    ) -> list[dict[str, Hit]]:
        """For each image, the concepts that it shows, by id. Raises MatcherUnavailable."""
        found = self.best(images, concepts)
        return [{id: hit for id, hit in each.items() if hit.score > 1} for each in found]

    def best(
        self, images: Sequence[Image.Image], concepts: Sequence[Concept]
    ) -> list[dict[str, Hit]]:
        """As `hits`, with the near misses too."""
        if not images or not (pictured := [c for c in concepts if c.pictures]):
            return [{} for _ in images]
        with self._lock:
            encode, cohort = self._load()
            gallery = self._gallery(pictured, encode, cohort)
            return [_search(image, gallery, encode) for image in images]

    def _load(self) -> tuple[ImageEncoder, list[Features]]:
        if self._failure and time.monotonic() < self._failure[0]:
            raise self._failure[1].with_traceback(None)
        try:
            return _encoder(self.name, self._device)
        except MatcherUnavailable as error:
            self._failure = time.monotonic() + RETRY_SECONDS, error
            raise

    def _gallery(
        self, concepts: Sequence[Concept], encode: ImageEncoder, cohort: Sequence[Features]
    ) -> _Gallery:
        ids, templates = list[str](), list[Template]()
        for concept in concepts:
            digests = tuple(picture.digest for picture in concept.pictures)
            if digests not in self._templates:
                references = (Image.open(io.BytesIO(self._png(digest))) for digest in digests)
                found = [templates_of(reference, encode, cohort) for reference in references]
                self._templates[digests] = calibrated(found)
            ids += [concept.id] * len(self._templates[digests])
            templates += self._templates[digests]
        means = [F.normalize(t.patches.mean(0), dim=0) / t.lowest_threshold for t in templates]
        wholes = torch.stack([each.whole for each in templates])
        return _Gallery(ids, templates, wholes, torch.stack(means))


@cache
def _encoder(name: str, device: torch.device) -> tuple[ImageEncoder, list[Features]]:
    """An encoder and its cohort, which all of a process's matchers share."""
    encode = ImageEncoder(name, device)
    return encode, cohort_of(encode)


def matcher_for(listed: ConceptList, name: str, device: torch.device) -> PictureMatcher | None:
    """The matcher for a list on disk, if it has pictures."""
    if listed.pictures and name == "none":
        warnings.warn("There is no matcher, so the list's pictures are not used.", stacklevel=4)
    return PictureMatcher(name, device, listed.png) if listed.pictures and name != "none" else None


def _search(image: Image.Image, gallery: _Gallery, encode: ImageEncoder) -> dict[str, Hit]:
    size, least = image.size, max(*image.size, 16) // WIDEST
    image = image.convert("RGB").crop((0, 0, max(size[0], least), max(size[1], least)))
    regions = dict(islice(_distinct(_regions(image, gallery, encode)), CROPS))
    crops = encode([image.crop(frame) for frame in regions], CROP_PATCHES)
    coarse, best = torch.tensor([each.coarse for each in gallery.templates]), dict[str, Hit]()
    for (frame, box), crop in zip(regions.items(), crops, strict=True):
        fits = coarse == (frame.right - frame.left <= 2 * COARSE)
        for at in (
            (gallery.wholes @ crop.whole + fits).argsort(descending=True)[:SHORTLIST].tolist()
        ):
            id, template = gallery.ids[at], gallery.templates[at]
            score = template.score(crop)
            if fits[at] and (id not in best or score > best[id].score):
                best[id] = Hit(score, Box(*map(min, box, (*size, *size))))
    return best


def _regions(
    image: Image.Image, gallery: _Gallery, encode: ImageEncoder
) -> Iterator[tuple[Box, Box]]:
    """Squares that are worth a closer look, likeliest first, each with its subject's box."""
    tiles = views(*image.size, [share * min(image.size) for share in SIDES], overlap=1 / 3)
    seen = encode([image.crop(tile) for tile in tiles], TILE_PATCHES)
    heats = torch.stack([each.patches for each in seen]) @ gallery.prototypes.T
    wholes = torch.stack([each.whole for each in seen]) @ gallery.wholes.T
    peaks, likely = heats.amax((0, 1)), dict[str, int]()
    for at in peaks.argsort(descending=True)[: int((peaks > FAINTEST).sum())].tolist():
        likely.setdefault(gallery.ids[at], at)
    for at in islice(likely.values(), LIKELY):
        heat = heat_map(image.size, tiles, heats[..., at])
        subject, tile = hottest(heat, image.size, WHOLE), tiles[int(wholes[:, at].argmax())]
        yield framed(subject, image.size), subject
        yield framed(hottest(heat, image.size, CORE), image.size), subject
        yield tile, tile  # Subjects that touch make one region.


def _distinct(regions: Iterator[tuple[Box, Box]]) -> Iterator[tuple[Box, Box]]:
    frames: list[Box] = []
    for frame, box in regions:
        if all(overlap(frame, other) < 0.7 for other in frames):
            frames.append(frame)
            yield frame, box
