"""What an adapter does when it is forced on, with no guard and no contrast, by the detector.

    dyme train --model MODEL --concepts benchmarks/real_clip/concepts.csv --store STORE \\
        --recipe instant --judge none
    python -m benchmarks.real_clip.second_names STORE [STORE ...] [--images 96]

The recipe's constants were chosen on the catalogue's descriptions, and not on its second names.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import typer

from benchmarks.real_clip.catalogue import SHORT, characters, detect, ordinary_things
from benchmarks.real_clip.server import assembled
from dyme.engine.engine import Engine
from dyme.erasure.phrases import with_article
from dyme.erasure.selection import Erasure, Target
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_adapters.store import Store

NEIGHBOURS = {
    "Santa Claus": ("grandfather", "clown"),
    "Mrs Claus": ("grandmother", "princess"),
    "Snowman": ("penguin", "clown"),
    "Jack-o'-lantern": ("orange", "apple"),
    "Ghost": ("skull", "spider"),
    "Vampire": ("bat", "princess"),
    "Unicorn": ("horse", "zebra"),
    "Dragon": ("lizard", "crocodile"),
    "Mermaid": ("fish", "dolphin"),
    "Robot": ("television", "camera"),
    "Alien": ("frog", "skull"),
    "Flying Saucer": ("rocket", "helicopter"),
}


@dataclass(frozen=True)
class Case:
    name: str
    bystander: str
    request: Request


def cases(count: int, second_name: bool) -> Iterator[Case]:
    """A second name beside any ordinary thing, or else the name beside a near neighbour."""
    rng, things = random.Random(0), [thing.name for thing in ordinary_things()]
    for seed in range(count):
        each = characters()[seed % len(characters())]
        noun = rng.choice(things if second_name else NEIGHBOURS[each.name])
        subjects = [each.second_name if second_name else each.name, with_article(noun)]
        prompt = rng.choice(SHORT).format(" and ".join(rng.sample(subjects, 2)))
        yield Case(each.name, noun, Request(prompt, seed=seed))


def counts(engine: Engine, asked: Sequence[Case], digests: Mapping[str, str]) -> tuple[int, int]:
    """The pictures that show the character, and those that show the bystander."""

    def erasure(name: str) -> Erasure:
        return Erasure((Target(name, name, digests[name]),)) if digests else Erasure()

    runs = engine.run_all((case.request, erasure(case.name)) for case in asked)
    shown = [detect(engine.model.decode([run.latents])[0].require()) for run in runs]
    pairs = list(zip(asked, shown, strict=True))
    return sum(c.name in seen for c, seen in pairs), sum(c.bystander in seen for c, seen in pairs)


def main(stores: list[Path], images: int = 96) -> None:
    model = load_model(str(assembled()))
    print("| Adapters | A second name: leak | Bystander | A name: leak | Near neighbour |")
    for store in (None, *stores):
        adapters = Store(store or stores[0])
        entries = adapters.offered(model.facts.fingerprint).entries.values() if store else ()
        engine, digests = Engine(model, adapters), {entry.name: entry.digest for entry in entries}
        found = [counts(engine, [*cases(images, way)], digests) for way in (True, False)]
        print(f"| {store or 'none'} | {' | '.join(map(str, sum(found, ())))} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
