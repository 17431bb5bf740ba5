"""Concepts that have only pictures, and each one's score in other pictures."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from PIL import Image

from dyme.concepts.concept import Concept, Reference
from dyme.concepts.lists.references import read_reference
from dyme.judge.matcher.matcher import PictureMatcher
from dyme.pictures import PictureLimits


def scores(
    matcher: str, references: Mapping[str, Sequence[Image.Image]], images: Sequence[Image.Image]
) -> np.ndarray:
    """[image, concept], with all the concepts listed at once. Over 1 is a hit."""
    copies, concepts = {}, []
    for name, pictures in references.items():
        read = [read_reference(_png(picture), name, PictureLimits()) for picture in pictures]
        copies |= {each.digest: each.png for each in read}
        concepts.append(Concept((name,), pictures=tuple(Reference(name, r.digest) for r in read)))
    found = PictureMatcher(matcher, torch.device("cpu"), copies.__getitem__).best(images, concepts)
    return np.array([[hits[c.id].score if c.id in hits else 0 for c in concepts] for hits in found])


def _png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "png", compress_level=1)
    return file.getvalue()
