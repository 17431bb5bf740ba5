"""The input pictures of the `inputs` protocol: drawn by the bare model, and checked as served."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from PIL import Image

from dyme.erasure import locating
from dyme.erasure.input_check import InputCheck
from dyme.inputs import given_input
from dyme.request import Request
from dyme_training.evaluation.methods import Eraser, ImageSpec
from dyme_training.evaluation.runner import EvalRunner, Watch
from dyme_training.evaluation.trials import EvalTrial

TRIES = 8
"""Seeds for an input that shows all that its prompt names. The last is taken as it is."""
MASKED = 1 / 3
"""The share of each side that a mask covers, from a corner."""


class EditedTrial:
    """One trial's input on its way through one method. Only a guarded method checks it."""

    def __init__(self, runner: EvalRunner, trial: EvalTrial, watch: Watch | None) -> None:
        """Raises InputBlocked if the check refuses the input."""
        assert trial.source
        image = _input(runner, trial)
        mask = _sparing(runner, image, trial.source.shows) if trial.source.masked else None
        self._edit, picture = given_input(image, mask, trial.source.strength)
        runner.inputs[self._edit] = picture
        self._runner, self._check = runner, InputCheck(picture)
        self._look = lambda view: runner.hits(view, watch) if watch else {}
        self._concepts = {unit.id: unit for unit in trial.scope.units}
        if watch:
            locating.run(self._check.search(self._concepts), self._look)

    def spec(self, erase: Eraser, request: Request, flagged: Sequence[str]) -> ImageSpec:
        request = self._check.applied_to(replace(request, edit=self._edit))
        return erase(request, (*flagged, *self._check.found))

    def redraw_too(self, spec: ImageSpec) -> None:
        """Add the regions in which the guard saw a concept in that picture."""
        image = self._runner.picture(spec)
        locating.run(self._check.redraw_too(image, self._look(image), self._concepts), self._look)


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
