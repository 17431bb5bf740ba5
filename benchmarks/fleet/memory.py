"""Whether memory stays flat as adapters change: python -m benchmarks.fleet.memory

An embedded server answers small one-step requests that each name two listed concepts. Its cache
holds a quarter of the adapters, and all of them are replaced after each twentieth of the run.
"""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx
import typer

from benchmarks.fleet.rig import Rig, machine
from dyme.erasure.composition import COMPOSITIONS
from dyme.models.family import ModelFamily
from dyme.models.loading import load_model
from dyme_adapters.adapter import Adapter
from dyme_adapters.release import Entry, Release, Verification
from dyme_adapters.store import Store
from tests.service.calls import generate, metric_in, random_adapter, upload
from tests.service.programs import wait_for

NAMES = [
    f"{first}{last}" for first in "BDFGKLMN" for last in ("orvax", "ulmeth", "yndrak", "azqui")
]
ROUNDS, CLIENTS = 20, 8


def adapter(model: ModelFamily, name: str, edition: int) -> Adapter:
    return replace(
        random_adapter(model, name), layers=random_adapter(model, f"{name}{edition}").layers
    )


def replace_adapters(api: httpx.Client, store: Store, model: ModelFamily, edition: int) -> None:
    verification = Verification("unverified", COMPOSITIONS, COMPOSITIONS)
    digests = {name: store.put_adapter(adapter(model, name, edition)) for name in NAMES}
    entries = {
        n.lower(): Entry(d, n, "instant", verification, "character") for n, d in digests.items()
    }
    before = len(api.get("/releases").json())
    store.offer(Release(model.facts.fingerprint, entries))
    wait_for(lambda: len(api.get("/releases").json()) > before, "the server to adopt them")


def resident_megabytes(api: httpx.Client) -> float:
    return metric_in(api.get("/metrics").text, "process_resident_memory_bytes") / 1e6


def main(requests: int = 10_000) -> None:
    model, chance = load_model("demo"), random.Random(0)
    cache_bytes = len(adapter(model, NAMES[0], 0).to_bytes()) * len(NAMES) // 4
    with Rig(judge="none", cache_bytes=cache_bytes) as rig, ThreadPoolExecutor(CLIENTS) as clients:
        store, api = Store(Path(rig.data) / "store"), rig.client(rig.launch("serve").wait())
        upload(api, *NAMES)
        sizes = []
        for edition in range(ROUNDS):
            replace_adapters(api, store, model, edition)
            prompts = [" and ".join(chance.sample(NAMES, 2)) for _ in range(requests // ROUNDS)]
            for reply in clients.map(lambda prompt: generate(api, prompt), prompts):
                assert len(reply.raise_for_status().json()["erasure"]["applied"]) == 2
            sizes.append(resident_megabytes(api))
            print(f"{len(sizes) * len(prompts):6} requests: {sizes[-1]:.1f} MB", flush=True)
    growth = sizes[-1] - sizes[ROUNDS // 2 - 1]
    print(
        f"Second half: {growth:+.1f} MB, {2e6 * growth / requests:+.0f} B a request; {machine()}."
    )


if __name__ == "__main__":
    typer.run(main)
