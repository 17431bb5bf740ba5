"""Training on the demo model, with no judge: its cost, and what the scope and each loss change.

    python -m benchmarks.training speed | scope | ablation

Times are CPU seconds. The tables of leaks are those of `benchmarks.erasure`.
"""

import random
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

from benchmarks import erasure
from benchmarks.takedown_speed import made_up_list
from dyme.concepts.concept import Concept
from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import read_list, read_list_file
from dyme.demo import catalogue
from dyme.engine.loaded import LoadedAdapter
from dyme.models.family import ModelFamily
from dyme.models.loading import load_model
from dyme_adapters.store import Store
from dyme_training.crosstalk import crosstalk
from dyme_training.pending import pending
from dyme_training.settings import TrainSettings
from dyme_training.trainer import Trainer

app = typer.Typer()
CASES = ["1-named", "3-named", "5-named", "wide-second-name", "series"]


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def train(
    model: ModelFamily,
    folder: Path,
    hierarchy: Hierarchy,
    settings: TrainSettings,
    most: int | None = None,
) -> float:
    """Adds what is pending to the store in `folder`, and gives the seconds for each concept."""
    store, started = Store(folder), time.process_time()
    release = store.offered(model.facts.fingerprint)
    owed: Sequence[Concept] = pending(hierarchy, release, settings)[:most]
    for batch in Trainer(model, store, None, settings).train(hierarchy, release, owed):
        release = release.merge(batch)
    store.offer(release)
    return (time.process_time() - started) / len(owed)


@app.command()
def speed() -> None:
    """All of a scope by `instant`, and then one group of it by `composed`."""
    model = load_model("demo")
    print("| Scope | `instant`, all | `composed`, a concept | Peak memory |\n|---|---|---|---|")
    for rows in (100, 1000):
        hierarchy = read_list(made_up_list(rows, seed=0)[0], "list.csv").hierarchy
        with scratch() as folder:
            instant = train(model, folder, hierarchy, TrainSettings("instant")) * len(hierarchy)
            composed = train(model, folder, hierarchy, TrainSettings(steps=100), most=16)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"| {len(hierarchy)} | {instant:.1f} s | {composed:.1f} s | {peak:.2f} GB |", flush=True
        )


@app.command()
def scope(images: int = 200) -> None:
    """A scope of 5, and one of 100 that arrives in ten batches."""
    model, entries = load_model("demo"), random.Random(0).sample(catalogue.characters(), 100)
    for title, sizes in {"5 at once": [5], "100 in ten batches": range(10, 101, 10)}.items():
        with scratch() as folder:
            for size in sizes:
                file = erasure.write_list(folder / "list.csv", entries[:size])
                train(model, folder, read_list_file(file).hierarchy, TrainSettings())
            print(f"\n{title}")
            erasure.main(CASES, folder, file, images)


@app.command()
def ablation(images: int = 100) -> None:
    """Twelve characters with their series and brand, with each orthogonality loss on and off."""
    model, entries = load_model("demo"), catalogue.characters()[:12]
    variants = {
        "`instant`": TrainSettings("instant"),
        "neither": TrainSettings(aware=0, agnostic=0),
        "input-aware": TrainSettings(agnostic=0),
        "input-agnostic": TrainSettings(aware=0),
        "both": TrainSettings(),
    }
    for title, settings in variants.items():
        with scratch() as folder:
            file = erasure.write_list(folder / "list.csv", entries)
            hierarchy, store = read_list_file(file).hierarchy, Store(folder)
            train(model, folder, hierarchy, settings)
            published = store.offered(model.facts.fingerprint).entries
            adapters = [store.adapter(published[leaf.id].digest) for leaf in hierarchy.leaves]
            means = crosstalk(model, [LoadedAdapter.of(a, model) for a in adapters]).means()
            print(f"\n{title}: crosstalk", {name: round(mean, 3) for name, mean in means.items()})
            # With the names out of the prompt nothing leaks, and no difference could show.
            erasure.main(["4-named"], folder, file, images, remove_names=False)


if __name__ == "__main__":
    app()
