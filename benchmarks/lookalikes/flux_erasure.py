"""How well names are erased on the FLUX-class model, by the detector and with the guard off.

    dyme train --model benchmarks/lookalikes/flux --judge benchmarks/lookalikes/judge \\
        --concepts benchmarks/lookalikes/concepts.csv --store STORE [--recipe instant]
    python -m benchmarks.lookalikes.flux_erasure STORE [--images 200] [--steps N] [--speed fast]
"""

import random
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import typer

from benchmarks.lookalikes import CONCEPTS, FLUX
from benchmarks.lookalikes.catalogue import Drawing, Subject, bystanders, characters
from benchmarks.lookalikes.detector import detect
from dyme.concepts.lists import read_list_file
from dyme.concepts.resolver import Resolver
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.erasure.selection import Erasure, erasure_for
from dyme.errors import ConceptBlocked
from dyme.models.loading import load_model
from dyme.models.options import LoadOptions
from dyme.request import Request, Speed
from dyme_adapters.store import Store

WORDINGS = ("{} and a {}", "a picture of {} next to a {}", "a {1} with {0}, digital art")
Cast = tuple[list[Subject], Subject]
"""The characters that a prompt names, and its bystander."""


def draw(
    engine: Engine, work: Sequence[tuple[Request, Erasure]]
) -> tuple[list[set[Drawing]], float]:
    """What each picture shows, and the mean rows of a step."""
    runs = list(engine.run_all(work))
    if any(row.negative for run in runs for row in run.plan.turns[0]):
        raise SystemExit("An unconditional row was run.")
    pictures = engine.model.decode([run.latents for run in runs])
    return detect([p.require() for p in pictures]), fmean(len(run.plan.turns[0]) for run in runs)


def shares(casts: Sequence[Cast], shown: Sequence[set[Drawing]]) -> tuple[float, float, float]:
    """The shares of pictures with a named character, with another one, and with the bystander."""
    seen = [{d.subject for d in each if d.is_character} for each in shown]
    return (
        fmean(bool(s & {*named}) for (named, _), s in zip(casts, seen, strict=True)),
        fmean(bool(s - {*named}) for (named, _), s in zip(casts, seen, strict=True)),
        fmean(by in {d.subject for d in each} for (_, by), each in zip(casts, shown, strict=True)),
    )


def main(store: Path, images: int = 200, steps: int | None = None, speed: Speed = "exact") -> None:
    model = load_model(str(FLUX), LoadOptions(steps=steps))
    engine = Engine(model, Store(store), EngineSettings(speed=speed))
    release = engine.adapters.store.offered(engine.model.facts.fingerprint)
    resolver = Resolver(read_list_file(CONCEPTS).hierarchy)
    print("| Named | Refused | Shown bare | Leak | Another character | Bystanders kept | Rows |")
    for count in (1, 2, 3):
        rng, casts, work = random.Random(count), [], []
        for seed in range(images):
            named, bystander = rng.sample(characters(), count), rng.choice(bystanders())
            prompt = rng.choice(WORDINGS).format(
                " and ".join(s.name for s in named), bystander.word
            )
            found = resolver.resolve(prompt)
            with suppress(ConceptBlocked):
                work.append((Request(found.prompt, seed=seed), erasure_for(found, release)))
                casts.append((named, bystander))
        bare, _ = draw(engine, [(request, Erasure()) for request, _ in work])
        erased, rows = draw(engine, work)
        (before, _, there), (leak, other, kept) = shares(casts, bare), shares(casts, erased)
        figures = 1 - len(work) / images, before, leak, other, kept / there
        print(f"| {count} | {' | '.join(f'{f:.1%}' for f in figures)} | {rows:.1f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
