"""Runs the generator on the caller's own thread, with no event loop, for many images at once."""

import types
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL.Image import Image

from dyme.arguments import checked
from dyme.erasure.selection import Erasure
from dyme.errors import ConceptBlocked, OutputBlocked
from dyme.generator import Backend, Generated, Generation, Hits, ReadyPlan, Rules
from dyme.inputs import InputPicture
from dyme.marking.marker import Marker
from dyme.marking.stamp import Stamp
from dyme.models.decoder import Picture
from dyme.request import Request

Outcome = Generated | ConceptBlocked | OutputBlocked
"""An image, or the error that refused it."""


@dataclass(frozen=True)
class Result:
    """An image, and what was erased from it."""

    image: Image
    seed: int
    concepts: tuple[dict[str, str], ...] = ()
    """The erasure subset: each concept's id and name, the reason, and the words matched."""
    applied: tuple[str, ...] = ()
    """The ids of the concepts that were acted against, by an adapter or by other words."""
    warnings: tuple[str, ...] = ()
    stamp: Stamp = field(default_factory=lambda: Stamp.now(""), compare=False)
    """What `save` writes into the file's metadata."""

    @classmethod
    def of(cls, outcome: Outcome, seed: int, model: str) -> "Result":
        """Raises the outcome, if it is a refusal."""
        if isinstance(outcome, Exception):
            raise outcome
        erased = tuple(member.record() for member in outcome.erased)
        stamp = Stamp.now(model, edited=bool(outcome.plan.request.edit))
        return cls(outcome.image, seed, erased, outcome.plan.applied, outcome.warnings, stamp)

    @checked
    def save(
        self,
        file: str | Path,
        *,
        sign_certificate: str | Path | None = None,
        sign_key: str | Path | None = None,
        pixel_watermark: bool = False,
        timestamp_authority: str | None = None,
    ) -> None:
        """Write a PNG, JPEG or WebP that is marked as made by AI. `image.save` writes no mark."""
        certificate, key = (Path(each) if each else None for each in (sign_certificate, sign_key))
        marker = Marker.load(certificate, key, pixel_watermark, timestamp_authority)
        marker.save(self.image, Path(file), self.stamp)


def generate_all(
    generations: Sequence[Generation],
    rules: Rules,
    plan: Callable[[Request, Erasure, InputPicture | None], ReadyPlan],
    draw: Callable[[Iterable[Any]], list[Picture]],
    look: Callable[[Image, str], Hits] | None,
) -> list[Outcome]:
    """Run each generation to its end. All that wait to be drawn, or drawn again, share a batch."""

    async def looked(image: Image, prompt: str) -> Hits:
        return look(image, prompt) if look else {}

    backend = Backend(plan, _drawn_in_next_batch, looked if look else None, _called_here)
    tasks = [generation.run(rules, backend) for generation in generations]
    pictures: dict[int, Picture | None] = dict.fromkeys(range(len(tasks)))  # None starts a task.
    outcomes: dict[int, Outcome] = {}
    while pictures:
        plans: dict[int, ReadyPlan] = {}
        for number, picture in pictures.items():
            try:
                plans[number] = tasks[number].send(picture)
            except StopIteration as finished:
                outcomes[number] = finished.value
            except (ConceptBlocked, OutputBlocked) as refusal:
                outcomes[number] = refusal
        pictures = dict(zip(plans, draw(plans.values()), strict=True))
    return [outcomes[number] for number in range(len(tasks))]


@types.coroutine
def _drawn_in_next_batch(loaded: ReadyPlan) -> Generator[ReadyPlan, Picture, Picture]:
    """Suspend the generation until `generate_all` sends it the plan's picture."""
    return (yield loaded)


async def _called_here(call: Callable[[], Any]) -> Any:
    return call()
