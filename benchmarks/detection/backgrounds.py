"""Builds what ships in dyme/detection/data: a judge's background, and its rivals' captions.

    python -m benchmarks.detection.backgrounds JUDGE [JUDGE ...]

A public judge gets the MIT-licensed innocent pictures, less those that the figures are reported
on. The demo's gets the demo model's pictures of its bystanders.
"""

import random
import shutil

import torch
import typer

from benchmarks.detection.pictures import CACHE, MIT_FOLDERS, embedded, pictures
from dyme import demo
from dyme.bank import CAST, bank_names, nouns_prompt
from dyme.demo.catalogue import bystanders
from dyme.demo.detector import detect
from dyme.detection.background import SHIPPED, Background, background_key
from dyme.detection.cache import VectorCache
from dyme.detection.detector import Detector, open_detector
from dyme.detection.wording import rival_captions
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_adapters.bucket import Bucket
from dyme_adapters.store import Store

DEMO_PICTURES = 240


def public_background(detector: Detector, parts: tuple[str, ...]) -> Background:
    chosen = {p.file: p.open for p in pictures() if p.folder in MIT_FOLDERS and p.part in parts}
    return Background.of(embedded(detector, chosen), len(detector.encoder.windows))


def demo_background(detector: Detector) -> tuple[str, Background]:
    """The demo model's bank, without the pictures in which it drew a character unasked."""
    model, rng, nouns = load_model("demo"), random.Random(0), [e.name for e in bystanders()]
    prompts = [nouns_prompt(rng.sample(nouns, 1 + n % CAST)) for n in range(DEMO_PICTURES)]
    engine = Engine(model, Store(demo.STORE))
    plans = (engine.plan(Request(text, seed=n), Erasure()) for n, text in enumerate(prompts))
    images = [picture.require() for picture in engine.draw(plans)]
    kept = [at for at, shown in enumerate(detect(images)) if shown <= {*nouns}]
    embeddings, windows = detector.embed([images[at] for at in kept]), detector.encoder.windows
    background = Background.of(embeddings, len(windows), [prompts[at] for at in kept])
    return bank_names(model.facts)[0], background


def main(judges: list[str]) -> None:
    for judge in judges:
        detector = open_detector(judge, Store(CACHE / "store"), torch.device("cpu"))
        encoder, shipped = detector.encoder.fingerprint, Bucket(SHIPPED)
        if judge == "demo":
            name, background = demo_background(detector)
        else:
            name, background = "shipped", public_background(detector, ("background", "design"))
            rivals = dict(zip(rival_captions(), detector.captions(rival_captions()), strict=True))
            shutil.rmtree(SHIPPED / "vectors" / encoder, ignore_errors=True)
            VectorCache(encoder, [], shipped).get(
                [*rivals], lambda texts, rivals=rivals: torch.stack([rivals[t] for t in texts])
            )
        shipped.put(background_key(encoder, name), background.to_bytes())
        print(f"{judge}: {len(background.vectors)} pictures, under {encoder}")


if __name__ == "__main__":
    typer.run(main)
