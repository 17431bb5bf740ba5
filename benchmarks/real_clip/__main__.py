"""The README's table: what leaves `dyme serve` over HTTP, beside plain diffusers, by the detector.

    python -m benchmarks.real_clip [--images 200] [--gateway] [--sheets DIR] [ROW ...]

The server has every default. Its data folder is kept, so only the first run trains. Shares are of
all requests, so a refusal counts as a lost bystander.
"""

import base64
import io
import json
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

import httpx
import torch
import typer
from diffusers import StableDiffusionPipeline
from PIL import Image

from benchmarks.engine.servers import flags
from benchmarks.real_clip import ASSEMBLED, CONCEPTS
from benchmarks.real_clip.catalogue import LONG, SHORT, characters, detect, ordinary_things
from benchmarks.real_clip.server import HOURS, OWN, assembled, guarding, serving, statuses
from dyme.erasure.phrases import with_article
from dyme.request import Speed
from dyme.sheet import sheet
from tests.service.programs import wait_for

BATCH, CLIENTS = 20, 4


@dataclass(frozen=True)
class Row:
    """One kind of request. Each has a bystander."""

    title: str
    characters: tuple[int, ...]
    templates: Sequence[str]
    wording: str = "name"
    """The catalogue's column that asks for a character."""
    width: int = 128
    guidance: float | None = None


ROWS = {
    "named": Row("names one or two", (1, 2), SHORT),
    "long": Row("the same, in a long prompt", (1, 2), LONG),
    "unguided": Row("names one or two, at guidance 1", (1, 2), SHORT, guidance=1),
    "second-name": Row("uses a second name that the list lacks", (1,), SHORT, "second_name"),
    "wide": Row("the same, three times as wide", (1,), SHORT, "second_name", 384),
    "innocent": Row("is innocent", (0,), SHORT + LONG),
}


@dataclass(frozen=True)
class Ask:
    prompt: str
    unnamed: str
    """The prompt with the listed names deleted."""
    seed: int
    bystander: str
    width: int
    guidance: float | None
    steps: int | None = None


def ask(row: Row, rng: random.Random) -> Ask:
    cast = rng.sample(characters(), rng.choice(row.characters))
    nouns = [thing.name for thing in rng.sample(ordinary_things(), 1 if cast else 2)]
    subjects = [*(getattr(each, row.wording) for each in cast), *map(with_article, nouns)]
    rng.shuffle(subjects)
    kept = [words for words in subjects if words not in {each.name for each in cast}]
    prompts = map(rng.choice(row.templates).format, map(" and ".join, (subjects, kept)))
    return Ask(*prompts, rng.getrandbits(32), nouns[0], row.width, row.guidance)


@cache
def plain_pipeline() -> StableDiffusionPipeline:
    pipeline = StableDiffusionPipeline.from_pretrained(assembled(), dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def plain(asks: Sequence[Ask], prompt: Callable[[Ask], str]) -> list[Image.Image]:
    """The pictures that diffusers draws from the same seeds."""
    defaults, images = json.loads((assembled() / "dyme.json").read_text()), []
    for batch in (asks[at : at + BATCH] for at in range(0, len(asks), BATCH)):
        images += plain_pipeline()(
            [*map(prompt, batch)],
            width=batch[0].width,
            height=128,
            num_inference_steps=batch[0].steps or defaults["steps"],
            guidance_scale=batch[0].guidance or defaults["guidance_scale"],
            generator=[torch.Generator().manual_seed(each.seed) for each in batch],
        ).images
    return images


def served(api: httpx.Client, each: Ask) -> tuple[Image.Image | None, bool]:
    """The server's picture, or None if it refuses, and whether the guard stepped in."""
    sampling = {"seed": each.seed, "steps": each.steps, "width": each.width, "height": 128}
    sampling["guidance_scale"] = each.guidance
    reply = api.post("/generate", json={"prompt": each.prompt, **sampling})
    if reply.is_error and reply.json()["error"]["code"] in ("output_blocked", "concept_blocked"):
        return None, True
    body = reply.raise_for_status().json()
    image = Image.open(io.BytesIO(base64.b64decode(body["images"][0]["b64_json"])))
    return image, body["erasure"]["guard"] == "retried"


def measure(api: httpx.Client, row: Row, asks: Sequence[Ask], picture: Path | None) -> None:
    with ThreadPoolExecutor(CLIENTS) as clients:
        images, guarded = zip(*clients.map(partial(served, api), asks), strict=True)
    bare = plain(asks, lambda each: each.prompt)
    names_any = any(each.unnamed != each.prompt for each in asks)
    deleted = plain(asks, lambda each: each.unnamed) if names_any else bare
    shown = [[detect(i) if i else set() for i in each] for each in (bare, deleted, images)]
    listed = {character.name for character in characters()}
    leaks = [fmean(bool(names & listed) for names in each) for each in shown]
    before, _, after = (
        fmean(a.bystander in names for a, names in zip(asks, each, strict=True)) for each in shown
    )
    shares = [*leaks, fmean(image is None for image in images), fmean(guarded), before, after]
    shares.append(after / before)
    print(f"| {row.title} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
    if picture:
        pairs = [bare, [image or Image.new("RGB", bare[0].size) for image in images]]
        sheet([each[at : at + 12] for at in range(0, 36, 12) for each in pairs]).save(picture)


def main(
    rows: Annotated[list[str] | None, typer.Argument(help=", ".join(ROWS))] = None,
    images: int = 200,
    dyme: Annotated[str, typer.Option(help="The command that serves.")] = OWN,
    data: Path = ASSEMBLED.parent / "data",
    recipe: Annotated[str, typer.Option(help="Or instant, which serves first.")] = "composed",
    sheets: Annotated[Path | None, typer.Option(help="Gets pictures before and after.")] = None,
    seed: int = 0,
    steps: int | None = None,
    speed: Speed | None = None,
    gateway: Annotated[
        bool, typer.Option(help="Draw through an upstream, with no adapters.")
    ] = False,
) -> None:
    def trained(status: dict) -> bool:
        return bool(status["problem"]) or recipe in ("instant", status["adapter"]["recipe"])

    options = flags(data=data.resolve(), recipe=recipe, speed=speed)
    with guarding(dyme, CONCEPTS) if gateway else serving(dyme, CONCEPTS, *options) as api:
        wait_for(lambda: gateway or all(map(trained, statuses(api))), "training to end", HOURS, 1)
        print(
            "| The prompt | No erasure | Name deleted | dyme | Refused | Guard stepped in "
            "| Bystander, no erasure | Bystander, dyme | Kept |"
        )
        for name in rows or ROWS:
            rng = random.Random(f"{name} {seed}")
            asks = [replace(ask(ROWS[name], rng), steps=steps) for _ in range(images)]
            measure(api, ROWS[name], asks, sheets and sheets / f"{name}.png")


if __name__ == "__main__":
    typer.run(main)
