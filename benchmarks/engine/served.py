"""One client of `dyme serve` at both speeds, with the guard on, beside plain diffusers."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import get_args

from benchmarks.engine.baselines import Plain
from benchmarks.engine.servers import serving
from benchmarks.engine.setting import Setting, invented
from benchmarks.engine.timing import in_turns, print_costs
from dyme.concepts.lists import read_list_file
from dyme.request import Request, Speed
from dyme_adapters.store import Store


def served(setting: Setting, judge: str | None, subset: int) -> None:
    """The wide subset is a series that the prompt names, with its members. Every adapter runs."""
    series, alone, *members = invented(max(2, 1 + subset))
    store, listed = Store(setting.scratch / "served"), setting.scratch / "served.csv"
    rows = ["series,character", f",{alone}", *(f"{series},{name}" for name in members)]
    listed.write_text("\n".join(rows))
    store.offer(setting.release(read_list_file(listed).hierarchy.values(), store, judge))
    options = setting.server_flags(store, listed, judge)
    plain, warm_up = Plain(setting.pipeline()), replace(setting.request(), steps=1)

    with serving("serve", *options) as server:

        def draw(request: Request, adapters: int) -> None:
            erasure = server.generate(request).raise_for_status().json()["erasure"]
            if len(erasure["applied"]) != adapters or erasure["guard"] != "passed":
                print(f"This request did other work than was meant: {erasure}")

        def side(name: str, adapters: int, speed: Speed) -> Callable[[], None]:
            draw(replace(warm_up, prompt=name), adapters)
            return lambda: draw(replace(setting.request([name]), speed=speed), adapters)

        plain(warm_up)
        sides = {"plain diffusers, erasing nothing": lambda: plain(setting.request([alone]))}
        for name, count in {alone: 1, series: subset}.items():
            speeds = get_args(Speed) if count else ()
            sides |= {f"dyme, {count} erased, {each}": side(name, count, each) for each in speeds}
        costs = in_turns(sides, setting.rounds, time.perf_counter)
    print_costs(f"{setting.request().steps} steps at {warm_up.width}×{warm_up.height}", costs)
