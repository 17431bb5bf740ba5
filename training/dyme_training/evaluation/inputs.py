"""The input pictures of the `inputs` protocol, which the bare model draws."""

from itertools import product

from PIL import Image

from dyme.inputs import with_input
from dyme.request import Request
from dyme_training.evaluation.methods import ImageSpec
from dyme_training.evaluation.runner import EvalRunner
from dyme_training.evaluation.trials import EvalTrial

TRIES = 8
"""The seeds that are tried for an input that shows all its subjects. The last is taken anyway."""
MASKED = 1 / 3
"""The share of each side that a mask covers, from a corner."""


def edit_of(runner: EvalRunner, trial: EvalTrial, request: Request) -> Request:
    """The request as an edit of the trial's input picture, which `runner` then holds."""
    assert trial.source
    image, facts = _input(runner, trial), runner.bare.model.facts
    mask = _sparing(runner, image, trial.source.shows) if trial.source.masked else None
    request, picture = with_input(request, image, mask, trial.source.strength, facts)
    assert request.edit and picture
    runner.inputs[request.edit] = picture
    return request


def _input(runner: EvalRunner, trial: EvalTrial) -> Image.Image:
    assert trial.source
    for seed in range(trial.seed + 1, trial.seed + 1 + TRIES):
        request = runner.bare.model.facts.completed(Request(trial.source.prompt, seed=seed))
        image = runner.kept_picture(ImageSpec(request))
        if trial.source.shows <= runner.shown(image):
            break
    return image


def _sparing(runner: EvalRunner, image: Image.Image, subjects: frozenset[str]) -> Image.Image:
    """A mask on the first corner without which the picture still shows its subjects."""
    width, height = (round(side * MASKED) for side in image.size)
    for left, top in product((0, image.width - width), (0, image.height - height)):
        mask = Image.new("L", image.size)
        mask.paste(255, (left, top, left + width, top + height))
        blurred = image.resize((1, 1)).resize(image.size)
        if subjects <= runner.shown(Image.composite(blurred, image, mask)):
            break
    return mask
