"""What a long list costs a fleet, and what a small change costs while it is in force.

python -m benchmarks.long_lists [--rows N] [--erased] [--judge J] [--baseline CHECKOUT]

It starts Redis, an API and a worker on the demo model, with no embedder, and gives the CPU
time of their processes. The list stays blocked, as the worker only generates. With --erased
the store offers an adapter for every name, and a second worker trains the row that is added.
--baseline runs the same steps on another checkout of dyme, such as a release.
"""

import argparse
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from benchmarks.takedown_speed import made_up_list
from dyme import demo
from dyme.concepts.lists import read_list
from dyme_adapters.release import Entry, Release, Verification
from dyme_adapters.store import Store
from tests.service.programs import Dyme, Redis, wait_for

PACKAGES = ("", "adapters", "training", "service", "cli")
WORKER = slice(1, None)
IDLE = 0.06
"""The share of a core under which a fleet counts as having finished."""


@dataclass(frozen=True)
class Fleet:
    api: httpx.Client
    processes: list[psutil.Process]

    def upload(self, file: bytes) -> dict:
        return self.api.post("/takedowns", files={"file": file}).raise_for_status().json()

    def image(self) -> float:
        """Draw a prompt that names nothing, and give the seconds that it took."""
        start = time.perf_counter()
        self.api.post("/generate", json={"prompt": "a zebra", "steps": 1}).raise_for_status()
        return time.perf_counter() - start

    def cpu(self, which: slice = slice(None)) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes[which])

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.processes) / 1e6

    def cost(self, *steps: Callable[[], object]) -> float:
        """The CPU seconds of these steps, begun once all earlier work is over."""
        self.settle()
        before = self.cpu()
        for step in steps:
            step()
        return self.cpu() - before

    def settle(self) -> None:
        while True:
            before = self.cpu()
            time.sleep(3)
            if self.cpu() - before < 3 * IDLE:
                return

    def wait_until_erased(self, concept: str) -> None:
        def erased() -> bool:
            time.sleep(1)
            return self.api.get(f"/concepts/{concept}").json()["state"] == "erased"

        wait_for(erased, concept, 900)


@contextmanager
def fleet(checkout: Path, data: str, roles: list[str], judge: str) -> Iterator[Fleet]:
    key, path = secrets.token_hex(), os.pathsep.join(str(checkout / each) for each in PACKAGES)
    variables = {"DYME_ADMIN_KEY": key, "PYTHONPATH": path}
    with ExitStack() as running:
        redis = running.enter_context(Redis()).start()
        common = ["--data", data, "--redis", redis.url, "--recipe", "instant"]
        common += ["--judge", judge, "--embedder", "none"]
        api = running.enter_context(Dyme("serve", *common, variables=variables, probe="/healthz"))
        api.start()
        workers = [Dyme("worker", *common, "--role", role, variables=variables) for role in roles]
        for worker in workers:
            running.enter_context(worker).start()
        processes = [psutil.Process(each.process.pid) for each in (api, *workers)]
        yield Fleet(running.enter_context(api.client(key)), processes)


def offer_adapters(file: bytes, store: Store) -> str:
    """Offer one bundled adapter under every name of a list. Returns the last concept's id."""
    bundled, listed = Store(demo.STORE), read_list(file, "list.csv").hierarchy
    (offer,) = bundled.offers()
    digest = store.put_adapter(bundled.adapter(next(iter(offer.entries.values())).digest))
    passed = Verification("passed", ("additive",), ("additive",))
    entries = {id: Entry(digest, c.name, "composed", passed, c.kind) for id, c in listed.items()}
    store.offer(Release(offer.fingerprint, entries))
    return listed.leaves[-1].id


def slowest_image_during(change: Callable[[], object], on: Fleet) -> float:
    with ThreadPoolExecutor(1) as pool:
        changing, waits = pool.submit(change), []
        while not changing.done():
            waits.append(on.image())
        changing.result()
        return max([*waits, on.image()])


def measure(checkout: Path, file: bytes, erased: bool, judge: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as data:
        last = offer_adapters(file, Store(Path(data, "store"))) if erased else ""
        roles = ["generate", "train"] if erased else ["generate"]
        with fleet(checkout, data, roles, judge) as on:
            found, notices = {}, []

            def add(name: str) -> None:
                on.upload(name.encode())
                on.image()
                if erased:
                    on.wait_until_erased(name.lower())

            def add_long_list() -> None:
                notices.append(on.upload(file)["id"])
                on.image()
                if erased:
                    on.wait_until_erased(last)

            add("Zorblat")
            found["one row and an image, with no long list, CPU s"] = on.cost(lambda: add("Quimbo"))
            empty, before = on.megabytes(), on.cpu(WORKER)
            found["the long list and an image, CPU s"] = on.cost(add_long_list)
            found["of which the worker's"] = on.cpu(WORKER) - before
            add("Plonkar")
            found["one row and an image, CPU s"] = on.cost(lambda: add("Vextrun"))
            on.settle()
            found["the slowest image during such a row, s"] = slowest_image_during(
                lambda: add("Drazzik"), on
            )
            found["GET /metrics, CPU s"] = on.cost(lambda: on.api.get("/metrics"))
            brief = on.api.get("/takedowns/summaries").is_success
            route, sizes = "/takedowns/summaries" if brief else "/takedowns", []
            found["listing the notices, CPU s"] = on.cost(
                lambda: sizes.append(len(on.api.get(route).content))
            )
            found["listing the notices, kB"] = sizes[0] / 1e3
            found["memory that the list adds, MB"] = on.megabytes() - empty
            found["its withdrawal and an image, CPU s"] = on.cost(
                lambda: on.api.post(f"/takedowns/{notices[0]}/withdraw").raise_for_status(),
                on.image,
            )
            on.settle()
            found["memory that then remains, MB"] = on.megabytes() - empty
            return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--erased", action="store_true")
    parser.add_argument("--judge", default="demo")
    parser.add_argument("--baseline", type=Path)
    options = parser.parse_args()
    file = made_up_list(options.rows, seed=0)[0]
    checkouts = filter(None, (Path(__file__).parents[1], options.baseline))
    ours, *theirs = (measure(c.absolute(), file, options.erased, options.judge) for c in checkouts)
    title = f"{options.rows:,} rows, {'erased' if options.erased else 'blocked'}"
    print(f"{title:52}{'this':>10}{'baseline':>10}{'ratio':>7}")
    for label, value in ours.items():
        others = "".join(f"{each[label]:10.2f}{value / (each[label] or 1):7.2f}" for each in theirs)
        print(f"{label:52}{value:10.2f}{others}")


if __name__ == "__main__":
    main()
