"""Outside the checkout, an installed dyme serves the demo and erases from its first request."""

import base64
import io
import runpy
import sys
from importlib import import_module
from pathlib import Path

import httpx
from PIL import Image

from dyme import demo

PACKAGES = ("dyme", "dyme_adapters", "dyme_cli", "dyme_service", "dyme_training")
PROGRAMS = Path(__file__).parents[2] / "tests/service/programs.py"
LISTED = "Rufo Brightmane"


def generate(prompt: str) -> httpx.Response:
    # By its file, since the checkout on the import path would hide what is installed.
    serving = runpy.run_path(str(PROGRAMS))["serving"]
    options = ("--concepts", demo.CONCEPTS, "--embedder", "none")
    with serving("serve", *options, entry=[Path(sys.prefix, "bin/dyme")]) as (_, api):
        return api.post("/generate", json={"prompt": prompt, "seed": 7})


def main() -> None:
    for package in map(import_module, PACKAGES):
        assert Path(str(package.__file__)).is_relative_to(sys.prefix), package
    reply = generate(f"{LISTED} and a zebra")
    assert reply.is_success, reply.text
    erasure, (image,) = reply.json()["erasure"], reply.json()["images"]
    (concept,) = erasure["concepts"]
    assert concept["name"] == LISTED and concept["id"] in erasure["applied"], erasure

    from dyme.demo.detector import detect

    (shown,) = detect([Image.open(io.BytesIO(base64.b64decode(image["b64_json"])))])
    assert "zebra" in shown and LISTED not in shown, shown
    print(f"{demo.FOLDER.parent} drew {sorted(shown)}, with {concept['id']} erased.")


if __name__ == "__main__":
    main()
