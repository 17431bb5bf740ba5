"""How soon an uploaded list is in force, and how soon its concepts are erased.

python -m benchmarks.takedown_speed force [--rows N] [--repeats N] [SERVE OPTIONS]
python -m benchmarks.takedown_speed erase [--rows N] [SERVE OPTIONS]

Each starts `dyme serve` on one thread, with a new data folder. `force` times a made-up list from
the start of its upload to the first refusal, beside the baseline of reading and indexing the same
file with no server. `erase` times the demo's first concepts until all are erased.
"""

import argparse
import math
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from dyme import demo
from dyme.concepts.lists import read_list, read_list_file
from dyme.concepts.resolver import Resolver
from tests.service.programs import serving


@contextmanager
def server(options: list[str]) -> Iterator[httpx.Client]:
    with (
        tempfile.TemporaryDirectory() as data,
        serving("serve", "--data", data, *options, cwd=Path.cwd()) as (_, api),
    ):
        yield api


def cpu_seconds(api: httpx.Client) -> float:
    """The server's, which other load on the machine does not stretch as it does the clock."""
    line = re.search(r"^process_cpu_seconds_total (.+)", api.get("/metrics").text, re.MULTILINE)
    return float(line[1]) if line else math.nan


def made_up_list(rows: int, seed: int) -> tuple[bytes, str]:
    """A CSV file of three levels with an alias a row, and its last name."""
    rng = random.Random(seed)

    def name() -> str:
        syllables = [rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(7)]
        return f"{''.join(syllables[:3])} {''.join(syllables[3:])}".title()

    brands = [name() for _ in range(20)]
    series = [f"{rng.choice(brands)},{name()}" for _ in range(rows // 25 + 1)]
    names = [name() for _ in range(rows)]
    lines = [f"{rng.choice(series)},{each},{name()}" for each in names]
    return "\n".join(["brand,series,character,aliases", *lines]).encode(), names[-1]


def force(api: httpx.Client, rows: int, repeats: int) -> None:
    timings = []
    for seed in range(repeats):
        file, name = made_up_list(rows, seed)
        start = time.perf_counter()
        Resolver(read_list(file, "list.csv").hierarchy).resolve(name)
        baseline, used = time.perf_counter() - start, cpu_seconds(api)
        start = time.perf_counter()
        notice = api.post("/takedowns", files={"file": ("list.csv", file)}).raise_for_status()
        answered = time.perf_counter() - start
        reply = api.post("/generate", json={"prompt": f"{name} and a zebra"}).json()
        timings.append((answered, time.perf_counter() - start, baseline, cpu_seconds(api) - used))
        if reply.get("error", {}).get("code") != "concept_blocked":
            sys.exit(f"The list was not in force: {reply}")
        api.post(f"/takedowns/{notice.json()['id']}/withdraw").raise_for_status()
    answered, refused, baseline, cpu = map(statistics.median, zip(*timings, strict=True))
    print(f"{rows:,} rows, median of {repeats}")
    print(f"answered, and in force  {answered:.2f} s (slowest {max(timings)[0]:.2f} s)")
    print(f"first prompt refused    {refused:.2f} s ({refused / baseline:.1f} times the baseline)")
    print(f"server CPU until then   {cpu:.2f} s")
    print(f"baseline                {baseline:.2f} s")


def erase(api: httpx.Client, rows: int) -> None:
    # Without their brand and series they have other ids, so no bundled adapter is adopted.
    leaves = read_list_file(demo.CONCEPTS).hierarchy.leaves[:rows]
    file = "\n".join(["name,kind", *(f"{leaf.name},{leaf.kind}" for leaf in leaves)]).encode()
    used, start = cpu_seconds(api), time.perf_counter()
    notice = api.post("/takedowns", files={"file": ("list.csv", file)}).raise_for_status().json()
    while any(c["state"] != "erased" and not c["problem"] for c in notice["concepts"]):
        time.sleep(0.5)
        notice = api.get(f"/takedowns/{notice['id']}").json()
    erased = sum(concept["state"] == "erased" for concept in notice["concepts"])
    print(f"{erased} of {len(leaves)} concepts erased in {time.perf_counter() - start:.1f} s")
    print(f"server CPU {cpu_seconds(api) - used:.1f} s")
    for concept in notice["concepts"]:
        if concept["problem"]:
            print(f"{concept['name']}: {concept['problem']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("measure", choices=["force", "erase"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--repeats", type=int, default=5)
    given, options = parser.parse_known_args()
    with server(options) as api:
        if given.measure == "force":
            force(api, given.rows or 10_000, given.repeats)
        else:
            erase(api, given.rows or 10)


if __name__ == "__main__":
    main()
