"""Two one-core workers against one: python -m benchmarks.fleet.scaling

Each worker is pinned to a core. The API, Redis, PostgreSQL and the clients run wherever they can,
so on two cores they take their time from the workers. Run it on a quiet Linux machine.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import typer

from benchmarks.fleet.rig import Rig, machine


def ask(api: httpx.Client, steps: int) -> None:
    api.post("/generate", json={"prompt": "a zebra", "steps": steps}).raise_for_status()


def add_worker(rig: Rig, core: int) -> None:
    worker = rig.launch("worker").wait()
    for thread in Path(f"/proc/{worker.process.pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def images_a_second(api: httpx.Client, clients: int, images: int, steps: int) -> float:
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda _: ask(api, 1), range(clients)))
        started = time.perf_counter()
        list(pool.map(lambda _: ask(api, steps), range(images)))
    return images / (time.perf_counter() - started)


def main(images: int = 64, steps: int = 100, clients: int = 16, concurrency: int = 4) -> None:
    """There are enough clients to keep both workers at their --concurrency."""
    first, second, *_ = sorted(os.sched_getaffinity(0))
    with Rig(judge="none", concurrency=concurrency) as rig:
        rig.add_redis_and_postgres()
        api = rig.client(rig.launch("serve", probe="/healthz").wait())
        add_worker(rig, first)
        alone = 1 / images_a_second(api, 1, 3, steps)
        one = images_a_second(api, clients, images, steps)
        add_worker(rig, second)
        two = images_a_second(api, clients, images, steps)
    print(f"A request of {steps} steps takes {alone:.2f} s alone, on the demo model; {machine()}.")
    print(f"One worker: {one:.2f} images/s. Two: {two:.2f} images/s. Ratio: {two / one:.2f}.")


if __name__ == "__main__":
    typer.run(main)
