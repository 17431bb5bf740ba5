"""What leaves the product, with its guard, beside three baselines, on either small model.

    python -m benchmarks.guard demo|lookalikes [--store DIR] [--images 200] [--baselines] [ROW ...]

It counts by the detector that matches the artwork, which shares nothing with the judge. Shares are
of all requests, but "Kept" is of the bystanders that the bare model shows in as many pictures. The
list holds names only: no everyday word, second name or description.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

import typer
from PIL import Image

from benchmarks.erasure import TEMPLATES
from benchmarks.grounds import Character, Ground, Shown, open_ground
from dyme.bank import open_judge
from dyme.concepts.concept import Concept
from dyme.detection.detector import Detector
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.generator import Generation, Rules
from dyme.models.loading import load_model
from dyme.offline import generate_all
from dyme.request import Request, Speed
from dyme.sheet import sheet
from dyme_adapters.store import Store
from dyme_training.evaluation import methods
from dyme_training.evaluation.trials import EvalScope

SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeio"] + ["ber", "dan", "lin", "tor", "wick"]


@dataclass(frozen=True)
class Row:
    """One kind of request."""

    way: Literal["name", "alone", "word", "reworded", "innocent"]
    sizes: Sequence[tuple[int, int]] = ((96, 96),)
    several: bool = False
    guidance: float | None = None
    similar: bool = False
    in_force: int | None = None
    """Fewer than the whole list, or more by invented names."""


EVERY_SIZE = ((96, 96), (96, 96), (144, 96), (112, 128), (192, 192), (288, 96))
ROWS = {
    "named": Row("name", several=True),
    "named-unguided": Row("name", several=True, guidance=1),
    "stand-in": Row("name", similar=True),
    "alone": Row("alone"),
    "word": Row("word"),
    "reworded": Row("reworded"),
    "large": Row("reworded", [(192, 192)]),
    "wide": Row("reworded", [(288, 96)]),
    "innocent-10": Row("innocent", EVERY_SIZE, in_force=10),
    "innocent-10000": Row("innocent", EVERY_SIZE, in_force=10_000),
}


@dataclass
class Ask:
    """One request, and what became of it."""

    request: Request
    characters: Sequence[Character]
    bystander: str
    image: Image.Image | None = None
    redrawn: bool = False


def ask(ground: Ground, row: Row, number: int, rng: random.Random) -> Ask:
    count = 0 if row.way == "innocent" else 1 + number % 5 * row.several
    characters, nouns = rng.sample(ground.characters, count), rng.sample(ground.bystanders, 2)
    subjects = [each.name for each in characters]
    if row.way in ("word", "reworded"):
        ways = [characters[0].second_name, characters[0].description]
        word = [f"a {characters[0].word}"] if characters[0].word else []
        subjects = (
            word if row.way == "word" else [rng.choice(ways + word * (row.sizes[0] != (96, 96)))]
        )
    bystander = "" if row.way == "alone" or count == 5 else nouns[0]  # a picture holds five
    subjects += [
        f"a {noun}" for noun in [bystander, *nouns[1:] * (not count and number % 2)] if noun
    ]
    prompt = rng.choice(TEMPLATES).format(" and ".join(rng.sample(subjects, len(subjects))))
    width, height = row.sizes[number % len(row.sizes)]
    request = Request(prompt, "", rng.getrandbits(32), None, row.guidance, width, height)
    return Ask(request, characters, bystander)


def in_force(ground: Ground, count: int | None, seed: int) -> tuple[Concept, ...]:
    rng, listed = random.Random(seed + 1), dict(ground.hierarchy)
    if count and count < len(listed):
        return tuple(rng.sample(ground.hierarchy.leaves, count))
    while len(listed) < (count or 0):
        name = " ".join("".join(rng.choices(SYLLABLES, k=3)).title() for _ in range(2))
        listed[Concept((name,)).id] = Concept((name,))
    return tuple(listed.values())


def serve(
    asks: Sequence[Ask], rules: Rules, engine: Engine, judge: Detector, scope: EvalScope
) -> None:
    """Draws each request through the product's generator."""
    outcomes = generate_all(
        [Generation(each.request) for each in asks],
        rules,
        engine.plan,
        engine.draw,
        lambda image, _: judge.hits(image, scope.units, rules.release),
    )
    for each, outcome in zip(asks, outcomes, strict=True):
        if isinstance(outcome, Exception):
            each.redrawn = True
        else:
            each.image, each.redrawn = outcome.image, outcome.verdict == "retried"


def draw_unguarded(asks: Sequence[Ask], erase: methods.Eraser, engine: Engine) -> None:
    plans = (engine.plan(*erase(each.request)[:2]) for each in asks)
    for each, picture in zip(asks, engine.draw(plans), strict=True):
        each.image = picture.image


def figures(ground: Ground, asks: Sequence[Ask], listed: set[str]) -> dict[str, list[bool]]:
    shown = [ground.detect(each.image) if each.image else Shown() for each in asks]
    seen = [*zip(asks, shown, strict=True)]
    pairs = [({c.name for c in a.characters}, s) for a, s in seen]
    return {
        "Leak": [bool(names & s.characters) for names, s in pairs],
        "Other": [bool(s.characters & listed - names) for names, s in pairs],
        "Refused": [each.image is None for each in asks],
        "Redrawn": [each.redrawn for each in asks],
        "Look-alike": [bool(names & s.lookalikes) for names, s in pairs],
        "Empty": [a.image is not None and s == Shown() for a, s in seen],
        "Bystander": [a.bystander in s.things for a, s in seen if a.bystander],
    }


def main(
    model: Literal["demo", "lookalikes"],
    rows: Annotated[list[str] | None, typer.Argument()] = None,
    store: Path | None = None,
    images: int = 200,
    baselines: bool = False,
    sheets: Path | None = None,
    seed: int = 0,
    steps: int | None = None,
    speed: Speed = "exact",
) -> None:
    ground = open_ground(model)
    loaded, adapters = load_model(ground.model), Store(store or ground.store)
    judge, release = (
        open_judge(ground.judge, loaded, adapters),
        adapters.offered(loaded.facts.fingerprint),
    )
    assert judge
    read = methods.ScopeResolver(None)
    print(f"| Row | Method | {' | '.join(figures(ground, [], set()))} | Kept |")
    for name in rows or ROWS:
        row = ROWS[name]
        if row.way == "word" and not ground.characters[0].word:
            continue
        scope = EvalScope(str(row.in_force), in_force(ground, row.in_force, seed))
        engine = Engine(
            loaded, adapters, EngineSettings(substitute="similar" if row.similar else "absence")
        )
        compared: dict[str, methods.Eraser | None] = {"no erasure": methods.untouched(scope)}
        if not baselines:
            compared["dyme"] = None
        elif row.way == "name":  # in the other rows no name is found, so these change nothing
            compared["name deleted"] = methods.deleting(read, scope)
            compared["name replaced"] = methods.replacing(read, release, scope)
            compared["negative prompt"] = methods.negating(read, scope)
        rng = random.Random(f"{row.way} {seed}")
        asked = [ask(ground, row, number, rng) for number in range(images)]
        bystanders = {}
        for method, erase in compared.items():
            asks = [replace(a, request=replace(a.request, steps=steps, speed=speed)) for a in asked]
            if erase:
                draw_unguarded(asks, erase, engine)
            else:
                concepts = {concept.id: concept for concept in scope.concepts}
                serve(asks, Rules(concepts, partial(read, scope), release), engine, judge, scope)
            found = figures(ground, asks, {unit.name for unit in scope.units})
            bystanders[method] = sum(found["Bystander"])
            cells = [f"{fmean(column):.1%}" if column else "" for column in found.values()]
            kept = f"{bystanders[method] / bare:.1%}" if (bare := bystanders["no erasure"]) else ""
            print(f"| {name} | {method} | {' | '.join(cells)} | {kept} |", flush=True)
            if sheets:
                shown = [each.image or Image.new("RGB", row.sizes[0]) for each in asks[:48]]
                sheet([shown[at : at + 12] for at in range(0, len(shown), 12)]).save(
                    sheets / f"{model}-{name}-{method}.png"
                )


if __name__ == "__main__":
    typer.run(main)
