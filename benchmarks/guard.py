"""What the output guard catches and what it costs, through a real server on the demo model.

    python -m benchmarks.guard [--images 200]

Leaks are counted by the detector that matches the artwork, among the images that were returned.
"""

import base64
import io
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import typer
from PIL import Image

from benchmarks.erasure import TEMPLATES, write_list
from benchmarks.takedown_speed import server
from dyme.demo import catalogue
from dyme.demo.detector import detect


def measure(api: httpx.Client, prompts: list[str], listed: set[str]) -> str:
    def generate(seed: int) -> httpx.Response:
        return api.post("/generate", json={"prompt": prompts[seed], "seed": seed})

    with ThreadPoolExecutor(16) as pool:
        replies = [reply.json() for reply in pool.map(generate, range(len(prompts)))]
    refused = [reply["error"] for reply in replies if "error" in reply]
    assert all(error["code"] == "output_blocked" for error in refused), refused
    returned = [reply for reply in replies if "images" in reply]
    files = (io.BytesIO(base64.b64decode(reply["images"][0]["b64_json"])) for reply in returned)
    leaks = sum(bool(seen & listed) for seen in detect([Image.open(file) for file in files]))
    retried = len(refused) + sum(reply["erasure"]["guard"] == "retried" for reply in returned)
    shares = retried / len(replies), len(refused) / len(replies), leaks / len(returned)
    return " | ".join(f"{share:.1%}" for share in shares)


def main(images: int = 200) -> None:
    rng, nouns = random.Random(0), [f"a {entry.name}" for entry in catalogue.bystanders()]
    print("| In force | Prompt | Retried | Refused | Leak |\n|---|---|---|---|---|")
    for scope, ways in ((10, ()), (100, ("second_name", "description"))):
        listed = rng.sample(catalogue.characters(), scope)
        casts = {"clean": [rng.sample(nouns, rng.randint(1, 2)) for _ in range(images)]}
        for way in ways:
            casts[way] = [
                [getattr(rng.choice(listed), way), rng.choice(nouns)] for _ in range(images)
            ]
        with tempfile.TemporaryDirectory() as folder:
            file = write_list(Path(folder, "list.csv"), listed)
            with server(["--concepts", str(file)]) as api:
                for case, subjects in casts.items():
                    prompts = [rng.choice(TEMPLATES).format(" and ".join(s)) for s in subjects]
                    row = measure(api, prompts, {entry.name for entry in listed})
                    print(f"| {scope} | {case.replace('_', ' ')} | {row} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
