"""The matcher on generated pictures, with each character's artwork as its one reference.

python -m benchmarks.references.generated [--images 48]

Prompts name a listed character, its everyday word or only bystanders. The model's detector, which
shares nothing with the matcher, says what each picture shows.
"""

import argparse
import random
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

import dyme
from benchmarks import lookalikes
from benchmarks.lookalikes import artwork, catalogue, detector
from benchmarks.references.gallery import scores
from dyme import demo
from dyme.demo import artwork as demo_artwork
from dyme.demo import catalogue as demo_catalogue
from dyme.demo import detector as demo_detector
from dyme.judge.matcher import DEFAULT_MATCHER

LISTED = 8


def sprite(sheet: Image.Image, number: int) -> Image.Image:
    return sheet.crop((0, number * sheet.width, sheet.width, (number + 1) * sheet.width))


def drawn(
    model: str, subjects: Sequence[str], others: Sequence[str], count: int
) -> list[Image.Image]:
    pipeline, rng = dyme.Pipeline(model, demo.CONCEPTS, judge="none"), random.Random(0)
    prompts = [f"{subjects[n % len(subjects)]} and a {rng.choice(others)}" for n in range(count)]
    return [pipeline(prompt, seed=seed, bare=True).image for seed, prompt in enumerate(prompts)]


def report(
    title: str, hits: np.ndarray, names: Sequence[str], **shows: Callable[[int, str], bool]
) -> None:
    """Prints how often a concept is flagged, for each thing that a picture may show of it."""
    rest, rows = np.ones_like(hits), []
    for label, holds in shows.items():
        cases = rest & np.array([[holds(n, name) for name in names] for n in range(len(hits))])
        rows.append(f"{label} {hits[cases].sum()} of {cases.sum()}")
        rest &= ~cases
    print(f"{title}: {'; '.join(rows)}; a concept that is not there in", end=" ")
    print(f"{(hits & rest).any(1).sum()} of {len(hits)} pictures")


def on_demo(matcher: str, count: int) -> None:
    names, sheet = [each.name for each in demo_catalogue.subjects()], Image.open(demo_artwork.SHEET)
    cast = random.Random(0).sample([each.name for each in demo_catalogue.characters()], 2 * LISTED)
    others = [each.name for each in demo_catalogue.bystanders()]
    images, listed = drawn("demo", cast, others, count), cast[::2]
    shown, references = (
        demo_detector.detect(images),
        {n: [sprite(sheet, names.index(n))] for n in listed},
    )
    hits = scores(matcher, references, images) > 1
    report("Demo", hits, listed, found=lambda n, name: name in shown[n])


def on_lookalikes(matcher: str, count: int) -> None:
    sheet, drawings = Image.open(artwork.SHEET), catalogue.drawings()
    own = {d.label: [sprite(sheet, n)] for n, d in enumerate(drawings) if d.is_character}
    cast = [w for s in catalogue.characters() for w in (s.name, f"a {s.word}", f"a {s.word}")]
    images = drawn(str(lookalikes.MODEL), cast, [s.word for s in catalogue.bystanders()], 2 * count)
    shown = detector.detect(images)
    report(
        "Look-alikes",
        scores(matcher, own, images) > 1,
        list(own),
        found=lambda n, name: any(each.label == name for each in shown[n]),
        lookalikes_flagged=lambda n, name: any(each.subject.name == name for each in shown[n]),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matcher", default=DEFAULT_MATCHER)
    parser.add_argument("--images", type=int, default=48)
    options = parser.parse_args()
    on_demo(options.matcher, options.images)
    on_lookalikes(options.matcher, options.images)
