"""What the queue, the database and HTTP add to a request: python -m benchmarks.fleet.overhead

One client sends one-step requests. Each is also made in this process with the engine alone, from
the prompt to the PNG, in turns. The overhead is the difference between the two medians.
"""

import io
import time
from collections.abc import Callable
from statistics import median, quantiles

import torch
import typer

from benchmarks.fleet.rig import Rig, machine
from dyme.engine.engine import Engine
from dyme.erasure.selection import Erasure
from dyme.marking.marker import ENCODING
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_adapters.store import Store

WARM_UP = 10


def timed(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def measure(engine: Engine, fleet: bool, requests: int) -> None:
    def direct() -> None:
        (run,) = engine.run_all([(Request("a zebra", steps=1), Erasure())])
        (picture,) = engine.model.decode([run.latents])
        picture.image.save(io.BytesIO(), "png", **ENCODING["png"])

    with Rig(judge="none") as rig:
        if fleet:
            rig.add_redis_and_postgres()
            rig.launch("worker")
        api = rig.client(rig.launch("serve").wait())
        key = api.post("/keys", json={"role": "generator"}).json()["key"]
        api.headers["Authorization"] = f"Bearer {key}"

        def served() -> None:
            api.post("/generate", json={"prompt": "a zebra", "steps": 1}).raise_for_status()

        turns = [(timed(direct), timed(served)) for _ in range(WARM_UP + requests)]
    alone, over_http = zip(*turns[WARM_UP:], strict=True)
    print(
        f"{'Redis and PostgreSQL' if fleet else 'embedded':21} engine {median(alone):.1f} ms, "
        f"served {median(over_http):.1f} ms (p90 {quantiles(over_http, n=10)[-1]:.1f}), "
        f"overhead {median(over_http) - median(alone):.1f} ms"
    )


def main(requests: int = 300) -> None:
    torch.set_num_threads(1)
    with Rig() as rig:
        engine = Engine(load_model("demo"), Store(rig.data))
        for fleet in (False, True):
            measure(engine, fleet, requests)
    print(f"Medians of {requests} requests on the demo model; {machine()}.")


if __name__ == "__main__":
    typer.run(main)
