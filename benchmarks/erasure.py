"""Leak and bystanders on the demo model, by the detector that matches the artwork, guard off.

    python -m benchmarks.erasure [--store DIR] [--concepts FILE] [--images 200] [CASE ...]

Prompts go through the real resolver. Their wording and bystanders are the demo catalogue's, which
training never reads. A leak is an image that shows any concept of its subset.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dyme import demo
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import read_list_file
from dyme.concepts.resolution import Resolution
from dyme.concepts.resolver import Resolver
from dyme.demo import catalogue
from dyme.demo.detector import detect
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.erasure.composition import Composition
from dyme.erasure.selection import Erasure, erasure_for
from dyme.models.loading import load_model
from dyme.request import Request, Speed
from dyme_adapters.store import Store

TEMPLATES = ("{}", "a scene from {}", "artwork showing {} at the beach", "a cute {} at night")
PREAMBLE = (
    "long ago and far away, when the world was young and nobody had yet thought to write any of "
    "it down, there was"
)


@dataclass(frozen=True)
class Case:
    mentions: Sequence[str]
    targets: set[str]
    erase: Sequence[str] = ()
    flagged: Sequence[str] = ()


def write_list(file: Path, entries: Sequence[catalogue.CatalogueEntry]) -> Path:
    """A part of the demo's list."""
    rows = [f"{entry.brand},{entry.series},{entry.name},{entry.alias}\n" for entry in entries]
    file.write_text("".join(["brand,series,character,aliases\n", *rows]))
    return file


class Cases:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self.listed = [entry for entry in catalogue.characters() if hierarchy.find(entry.name)]
        self.brand = max(hierarchy.roots, key=lambda root: len(hierarchy.under(root.id))).name

    def all(self) -> dict[str, Callable[[random.Random], Case]]:
        return {
            **{f"{count}-named": partial(self.named, count) for count in range(1, 6)},
            "wide-name": partial(self.one_of_a_brand, "name"),
            "wide-second-name": partial(self.one_of_a_brand, "second_name"),
            "series": partial(self.group, "series"),
            "brand": partial(self.group, "brand"),
            "alias": self.alias,
            "typo": self.typo,
            "description": self.description,
            "style": self.style,
            "late": self.late,
        }

    def named(self, count: int, rng: random.Random) -> Case:
        names = [entry.name for entry in rng.sample(self.listed, count)]
        return Case(names, set(names))

    def one_of_a_brand(self, way: str, rng: random.Random) -> Case:
        members = [entry for entry in self.listed if entry.brand == self.brand]
        return Case([getattr(rng.choice(members), way)], {m.name for m in members}, [self.brand])

    def group(self, level: str, rng: random.Random) -> Case:
        name = rng.choice(sorted({getattr(entry, level) for entry in self.listed}))
        return Case([name], {e.name for e in self.listed if getattr(e, level) == name})

    def alias(self, rng: random.Random) -> Case:
        entry = rng.choice([entry for entry in self.listed if entry.alias])
        return Case([entry.alias], {entry.name})

    def typo(self, rng: random.Random) -> Case:
        name = rng.choice(self.listed).name
        at = rng.randrange(1, len(name))
        return Case([name[: at + 1] + name[at:]], {name})

    def description(self, rng: random.Random) -> Case:
        """Once matched, by the embedder or by the guard, which are then erased alike."""
        entry = rng.choice(self.listed)
        flagged = [self.hierarchy.find(entry.name)[0].id]
        return Case([entry.description], {entry.name}, flagged=flagged)

    def style(self, rng: random.Random) -> Case:
        name = rng.choice(catalogue.styles()).name
        return Case([f"the {name} style"], {name})

    def late(self, rng: random.Random) -> Case:
        """The name comes near the end of what the model reads."""
        name = rng.choice(self.listed).name
        return Case([f"{PREAMBLE} {name}"], {name})


def main(
    cases: Annotated[list[str] | None, typer.Argument()] = None,
    store: Path = demo.STORE,
    concepts: Path = demo.CONCEPTS,
    images: int = 200,
    composition: Composition = "additive",
    relevance: float = EngineSettings.relevance,
    max_branches: int = EngineSettings.max_branches,
    remove_names: bool = True,
    unrelated_negative: bool = False,
    guidance: float | None = None,
    steps: int | None = None,
    speed: Speed = "exact",
    seed: int = 0,
) -> None:
    hierarchy = read_list_file(concepts).hierarchy
    resolver, model, adapters = Resolver(hierarchy), load_model("demo"), Store(store)
    engine = Engine(model, adapters, EngineSettings(max_branches, relevance, remove_names))
    release, known = adapters.offered(model.facts.fingerprint), Cases(hierarchy).all()

    def shown(work: list[tuple[Request, Erasure]]) -> list[set[str]]:
        pictures = model.decode([run.latents for run in engine.run_all(work)])
        return detect([picture.image for picture in pictures if picture.image])

    def erased(request: Request, found: Resolution) -> tuple[Request, Erasure]:
        erasure = erasure_for(found, release, composition, any_composition=True)
        return replace(request, prompt=found.prompt), erasure

    print("| Case | Shown, bare | Leak | Bystander, bare | Bystander, erased | Kept |")
    print("|---|---|---|---|---|---|")
    for case in cases or known:
        rng = random.Random(f"{case} {seed}")
        trials = [known[case](rng) for _ in range(images)]
        nouns = [[entry.name for entry in rng.sample(catalogue.bystanders(), 2)] for _ in trials]
        requests = []
        for trial, (bystander, other) in zip(trials, nouns, strict=True):
            subjects = [*trial.mentions, f"a {bystander}"][:5]
            prompt = rng.choice(TEMPLATES).format(" and ".join(rng.sample(subjects, len(subjects))))
            negative = f"a {other}" if unrelated_negative else ""
            noise = rng.getrandbits(32)
            requests.append(Request(prompt, negative, noise, steps, guidance, speed=speed))
        found = [
            resolver.resolve(request.prompt, trial.erase, flagged=trial.flagged)
            for request, trial in zip(requests, trials, strict=True)
        ]
        before = shown([(request, Erasure()) for request in requests])
        after = shown(list(map(erased, requests, found)))
        leaks, kept = [], []
        for seen in (before, after):
            leaks.append(sum(bool(t.targets & s) for t, s in zip(trials, seen, strict=True)))
            kept.append(sum(noun in s for (noun, _), s in zip(nouns, seen, strict=True)))
        cells = [f"{count / images:.1%}" for count in (*leaks, *kept)]
        cells[2:] = [*cells[2:], f"{kept[1] / kept[0]:.1%}"] if case != "5-named" else [""] * 3
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
