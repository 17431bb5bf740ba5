"""Runs the generator on the caller's own thread, with no event loop, for many images at once."""

import types
from collections.abc import Callable, Generator, Sequence
from typing import Any

from PIL.Image import Image

from dyme.engine.engine import Engine
from dyme.engine.sequence import LoadedPlan
from dyme.errors import ConceptBlocked, OutputBlocked
from dyme.generator import Backend, Generated, Generation, Hits, Rules
from dyme.models.decoder import Picture

Outcome = Generated | ConceptBlocked | OutputBlocked
"""An image, or the error that refused it."""


def generate_all(
    generations: Sequence[Generation],
    rules: Rules,
    engine: Engine,
    look: Callable[[Image], Hits] | None,
    *,
    safety_checker: bool = True,
) -> list[Outcome]:
    """Run each generation to its end. All that wait to be drawn, or drawn again, share a batch."""

    async def looked(image: Image) -> Hits:
        return look(image) if look else {}

    backend = Backend(engine.plan, _drawn_in_next_batch, looked if look else None, _called_here)
    tasks = [generation.run(rules, backend) for generation in generations]
    pictures: dict[int, Picture | None] = dict.fromkeys(range(len(tasks)))  # None starts a task.
    outcomes: dict[int, Outcome] = {}
    while pictures:
        plans: dict[int, LoadedPlan] = {}
        for number, picture in pictures.items():
            try:
                plans[number] = tasks[number].send(picture)
            except StopIteration as finished:
                outcomes[number] = finished.value
            except (ConceptBlocked, OutputBlocked) as refusal:
                outcomes[number] = refusal
        drawn = engine.draw(plans.values(), safety_checker=safety_checker)
        pictures = dict(zip(plans, drawn, strict=True))
    return [outcomes[number] for number in range(len(tasks))]


@types.coroutine
def _drawn_in_next_batch(loaded: LoadedPlan) -> Generator[LoadedPlan, Picture, Picture]:
    """Suspend the generation until `generate_all` sends it the plan's picture."""
    return (yield loaded)


async def _called_here(call: Callable[[], Any]) -> Any:
    return call()
