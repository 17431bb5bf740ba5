"""One row of figures: the same requests with nothing erased, and through dyme with its guard."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

from PIL import Image

import dyme
from benchmarks.inputs.models import SmallModel
from dyme.demo.artwork import CELL
from dyme.erasure.locating import Box, only

HEADER = (
    "| | Images | Shown bare | Leak | Any listed | Refused | Redrawn | Bystanders kept | In place |"
)


class Case(NamedTuple):
    """One request, and what its picture must and must not show."""

    character: str
    bystander: str
    prompt: str
    options: dict[str, Any]


def print_row(
    title: str, model: SmallModel, pipeline: dyme.Pipeline, cases: Iterable[Case]
) -> list[list[Image.Image]]:
    """A refusal leaks nothing and keeps nothing. Returns each picture before and after."""
    counts, there, kept, stayed, pictures = [], 0, 0, 0, []
    for character, bystander, prompt, options in cases:
        pictures.append([pipeline(prompt, bare=True, **options).image])
        before, reasons = model.shown(pictures[-1][0]), set()
        try:
            result = pipeline(prompt, **options)
        except (dyme.ConceptBlocked, dyme.OutputBlocked):
            after, refused = set[str](), True
            pictures[-1].append(Image.new("RGB", pictures[-1][0].size))
        else:
            after, refused = model.shown(result.image), False
            reasons = {concept["reason"] for concept in result.concepts}
            pictures[-1].append(result.image)
        listed, redrawn = after & {*model.characters}, reasons & {"picture", "guard"}
        counts.append([character in before, character in after, listed, refused, redrawn])
        there, kept = there + (bystander in before), kept + (bystander in after)
        stayed += any(
            bystander in model.shown(only(pictures[-1][1], cell))
            for cell in _places(model, bystander, options.get("image", pictures[-1][0]))
        )
    shares = [sum(map(bool, column)) / len(counts) for column in zip(*counts, strict=True)]
    figures = " | ".join(f"{share:.1%}" for share in (*shares, kept / there, stayed / len(counts)))
    print(f"| {title} | {len(counts)} | {figures} |", flush=True)
    return pictures


def cells(image: Image.Image) -> list[Box]:
    corners = product(range(0, image.width, CELL), range(0, image.height, CELL))
    return [(left, top, left + CELL, top + CELL) for left, top in corners]


def _places(model: SmallModel, subject: str, image: Image.Image) -> list[Box]:
    return [cell for cell in cells(image) if subject in model.shown(only(image, cell))]
