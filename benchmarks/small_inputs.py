"""Measure what small, costly requests take from a server whose memory is capped. Linux only.

python -m benchmarks.small_inputs
"""

import base64
import io
import re
import resource
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from PIL import Image

from dyme.detection.results import DEFAULT_JUDGE
from tests.references import LION, saved
from tests.service.programs import serving

CAP_BYTES = 4 * 10**9
"""The server's RLIMIT_DATA. Past it an allocation fails, and the machine is unharmed."""
OPTIONS = ("--judge", DEFAULT_JUDGE, "--inspection-seconds", "600")
Replies = list[httpx.Response]


def blank(width: int, height: int) -> bytes:
    return saved(Image.new("1", (width, height)))


def at_once(send: Callable[[], httpx.Response]) -> Replies:
    with ThreadPoolExecutor(20) as pool:
        return [*pool.map(lambda _: send(), range(20))]


def list_a_picture(api: httpx.Client) -> None:
    files = {"file": ("a.csv", "name,pictures\nQuillon,a.png"), "pictures": ("a.png", LION)}
    api.post("/takedowns", files=files).raise_for_status()


def narrow_check(api: httpx.Client) -> Replies:
    list_a_picture(api)
    return [api.post("/check", files={"image": blank(26_000, 1)})]


def narrow_edit(api: httpx.Client) -> Replies:
    image = base64.b64encode(blank(40_000_000, 1)).decode()
    body = {"prompt": "a zebra", "image": image, "width": 96, "height": 96}
    return [api.post("/generate", json=body)]


def large_edits(api: httpx.Client) -> Replies:
    image = base64.b64encode(blank(7071, 7071)).decode()
    body = {"prompt": "a zebra", "image": image, "mask": image, "steps": 1}
    return at_once(lambda: api.post("/generate", json=body))


def large_checks(api: httpx.Client) -> Replies:
    list_a_picture(api)
    image = blank(7071, 7071)
    return at_once(lambda: api.post("/check", files={"image": image}))


def large_sighting(api: httpx.Client) -> Replies:
    """Check a picture that shows the listed subject, which costs more than a blank one."""
    list_a_picture(api)
    image = Image.open(io.BytesIO(LION)).resize((7071, 7071), Image.Resampling.NEAREST)
    return [api.post("/check", files={"image": saved(image)})]


def widest_check(api: httpx.Client) -> Replies:
    list_a_picture(api)
    return [api.post("/check", files={"image": blank(31_620, 1581)})]


def until_limited(api: httpx.Client, body: dict[str, object]) -> Replies:
    """Repeat a request until a key of 140 images a minute is refused, or 140 times."""
    key = api.post("/keys", json={"role": "generator", "rate_limit": 140}).json()["key"]
    replies: Replies = []
    while len(replies) < 140 and all(reply.is_success for reply in replies):
        replies += [api.post("/generate", json=body, headers={"Authorization": f"Bearer {key}"})]
    return replies


def short_prompts(api: httpx.Client) -> Replies:
    return until_limited(api, {"prompt": "a zebra"})


def long_prompts(api: httpx.Client) -> Replies:
    return until_limited(api, {"prompt": "(a zebra:1.2), " * 260, "weighted": True, "n": 16})


def measured(case: Callable[[httpx.Client], Replies]) -> str:
    """Run a case on a new server, and describe its replies, its CPU time and its peak memory."""
    with serving("serve", *OPTIONS) as (server, api):
        resource.prlimit(pid := server.process.pid, resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        api.post("/generate", json={"prompt": "a zebra"}).raise_for_status()
        memory, seconds = peak_gigabytes(pid), cpu_seconds(pid)
        statuses = dict(Counter(reply.status_code for reply in case(api)))
        peaks = f"peak RSS {memory:.2f} GB, then {peak_gigabytes(pid):.2f} GB"
        return f"{statuses}\t{cpu_seconds(pid) - seconds:.1f} CPU s\t{peaks}"


def peak_gigabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 10**9


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / 100


if __name__ == "__main__":
    pictures = narrow_check, narrow_edit, large_edits, large_checks, large_sighting, widest_check
    for case in (*pictures, short_prompts, long_prompts):
        print(case.__name__, measured(case), sep="\t", flush=True)
