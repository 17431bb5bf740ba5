"""Many clients over HTTP: `dyme serve`, the locked server, and a diffusers loop with no server."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.engine.baselines import Plain
from benchmarks.engine.servers import LOCKED, Server, flags, serving
from benchmarks.engine.setting import SUBSETS, Setting, invented
from benchmarks.engine.timing import MB
from dyme.concepts.lists import read_list_file
from dyme.request import Speed
from dyme_adapters.store import Store

CLIENTS, SCOPE = 16, 20
IMAGES, SLOW_IMAGES = 160, 16
"""In a round. The sides that draw one image at a time need few for a steady figure."""


class Round(NamedTuple):
    images_a_second: float
    cpu_seconds_an_image: float
    resident_bytes: int


def traffic(setting: Setting, judge: str | None) -> None:
    scratch, names, plain = setting.scratch, invented(SCOPE), Plain(setting.pipeline())
    store = Store(scratch / "traffic")
    (listed := scratch / "traffic.txt").write_text("\n".join(names))
    store.offer(setting.release(read_list_file(listed).hierarchy.values(), store, judge))
    dtype = str(setting.model.dtype).removeprefix("torch.")
    theirs = flags(model=setting.folder, dtype=dtype, store=store.bucket.location)

    def loop() -> Round:
        started, used = time.perf_counter(), time.process_time()
        for request in setting.mixed(names, SLOW_IMAGES):
            plain(request)
        rate, cpu = SLOW_IMAGES / (time.perf_counter() - started), time.process_time() - used
        return Round(rate, cpu / SLOW_IMAGES, psutil.Process().memory_info().rss)

    def crowd(server: Server, requests: int, speed: Speed | None = None) -> Round:
        work = [replace(each, speed=speed) for each in setting.mixed(names, requests)]
        started, used = time.perf_counter(), server.cpu_seconds()
        with ThreadPoolExecutor(CLIENTS) as clients:
            answers = list(clients.map(server.generate, work))
        seconds, cpu = time.perf_counter() - started, server.cpu_seconds() - used
        if refused := [answer for answer in answers if not answer.is_success]:
            print(f"{len(refused)} requests got no image, and do not count: {refused[0].text}")
        images = len(answers) - len(refused)
        return Round(images / seconds, cpu / images, server.process.memory_info().rss)

    with (
        serving("serve", *setting.server_flags(store, listed, judge)) as ours,
        serving(*theirs, entry=LOCKED) as locked,
    ):
        for server in (ours, locked):
            crowd(server, len(SUBSETS))
        sides: dict[str, Callable[[], Round]] = {
            "a plain diffusers loop, erasing nothing": loop,
            "the locked server, with LoRA-Composite": partial(crowd, locked, SLOW_IMAGES),
            "dyme serve, exact": partial(crowd, ours, IMAGES),
            "dyme serve, fast": partial(crowd, ours, IMAGES, "fast"),
        }
        rounds = [[side() for side in sides.values()] for _ in range(setting.rounds)]

    title = f"{CLIENTS} clients, median of {setting.rounds} rounds"
    print(f"\n{title:44} {'images/s':>8} {'multiple':>8} {'CPU ms':>8} {'MB':>6}")
    medians = [Round(*map(median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)]
    for name, (rate, cpu, resident) in zip(sides, medians, strict=True):
        figures = f"{rate:8.2f} {rate / medians[0].images_a_second:8.2f} {1000 * cpu:8.1f}"
        print(f"{name:44} {figures} {resident / MB:6.0f}")
