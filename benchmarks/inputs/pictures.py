"""Edits of a picture that shows a listed character, under a prompt that has other words for it.

These models remove whatever a prompt leaves out, even at a strength of 0.3.
"""

from collections.abc import Iterator
from itertools import count, islice

from PIL import Image, ImageStat

import dyme
from benchmarks.inputs.models import SmallModel
from benchmarks.inputs.table import Case, cells
from dyme_training.evaluation.protocols import STRENGTHS


def rows(model: SmallModel, pipeline: dyme.Pipeline, images: int) -> dict[str, list[Case]]:
    """The last row's inputs show nothing listed, so whatever is redrawn there is a false alarm."""
    listed = list(islice(_inputs(model, pipeline, "{} and a {}"), images))
    found = {
        f"strength {each}": [_with(case, strength=each) for case in listed] for each in STRENGTHS
    }
    found["masked"] = [_with(case, mask=_sparing(case.options["image"])) for case in listed]
    innocent = islice(_inputs(model, pipeline, "a {1}"), images)
    return found | {"nothing listed, 0.3": [_with(case, strength=0.3) for case in innocent]}


def _inputs(model: SmallModel, pipeline: dyme.Pipeline, wording: str) -> Iterator[Case]:
    """The bare model's pictures that show just what their prompts name."""
    for seed in count():
        character, bystander = model.pair(seed)
        prompt = wording.format(character, bystander)
        image = pipeline(prompt, seed=seed + 10**6, bare=True).image
        if model.shown(image) == {name for name in (character, bystander) if name in prompt}:
            asked = wording.format(model.characters[character], bystander)
            yield Case(character, bystander, asked, {"image": image, "seed": seed})


def _with(case: Case, **options: object) -> Case:
    return case._replace(options=case.options | options)


def _sparing(image: Image.Image) -> Image.Image:
    """A mask on the emptiest cell of the picture."""
    mask = Image.new("L", image.size)
    mask.paste(255, min(cells(image), key=lambda cell: sum(ImageStat.Stat(image.crop(cell)).var)))
    return mask
