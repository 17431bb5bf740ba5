"""How well the demo model draws, and how well its judge sees, by the artwork-matching detector.

python -m benchmarks.demo_model [--images 200]
"""

import random
import time

import typer

from dyme import demo
from dyme.bank import open_judge
from dyme.concepts.lists import read_list_file
from dyme.demo import catalogue
from dyme.demo.detector import detect
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_adapters.store import Store


def main(images: int = 200, steps: int | None = None, guidance: float | None = None) -> None:
    model, store, rng = load_model("demo"), Store(demo.STORE), random.Random(0)
    engine, judge = Engine(model, store), open_judge(None, model, store)
    hierarchy = read_list_file(demo.CONCEPTS).hierarchy
    listed = {leaf.name for leaf in hierarchy.leaves}
    release = store.offered(model.facts.fingerprint)
    assert judge

    print("| Prompt | Subjects drawn | Images with all | Judge finds | Images with a false hit |")
    print("|---|---|---|---|---|")
    cases = [(f"{count} named", "name", count) for count in range(1, 6)]
    cases += [("a second name", "second_name", 1), ("a description", "description", 1)]
    for case, way, count in cases:
        pool = [entry for entry in catalogue.subjects() if getattr(entry, way)]
        casts = [rng.sample(pool, count) for _ in range(images)]
        prompts = [" and ".join(getattr(entry, way) for entry in cast) for cast in casts]
        work = [(Request(p, "", rng.getrandbits(32), steps, guidance), Erasure()) for p in prompts]
        pictures = [
            p.image for p in model.decode([r.latents for r in engine.run_all(work)]) if p.image
        ]
        shown = detect(pictures)
        hits = [
            {hierarchy[id].name for id in ids}
            for ids in (judge.hits(picture, hierarchy.leaves, release) for picture in pictures)
        ]
        drawn = [sum(e.name in seen for e in cast) for cast, seen in zip(casts, shown, strict=True)]
        found = sum(len(hit & seen) for hit, seen in zip(hits, shown, strict=True))
        shares = (
            sum(drawn) / (count * images),
            drawn.count(count) / images,
            found / sum(len(seen & listed) for seen in shown),
            sum(bool(hit - seen) for hit, seen in zip(hits, shown, strict=True)) / images,
        )
        print(f"| {case} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)

    started = time.process_time()
    for job in work[:10]:
        model.decode([run.latents for run in engine.run_all([job])])
    print(f"\nOne image, unbatched: {(time.process_time() - started) / 10:.2f} CPU seconds.")


if __name__ == "__main__":
    typer.run(main)
