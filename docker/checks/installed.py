"""Outside the checkout, an installed dyme serves the demo and erases from its first request."""

import base64
import io
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import httpx
from PIL import Image

from dyme import demo

PACKAGES = ("dyme", "dyme_adapters", "dyme_cli", "dyme_service", "dyme_training")
LISTED = "Rufo Brightmane"
PATIENCE = 300


def wait_until_ready(server: subprocess.Popen[bytes], client: httpx.Client) -> None:
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/readyz").is_success:
                return
        time.sleep(0.5)
    sys.exit("dyme serve never became ready.")


def generate(prompt: str) -> httpx.Response:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, key = probe.getsockname()[1], secrets.token_hex()
    command = [Path(sys.prefix, "bin/dyme"), "serve", "--concepts", demo.CONCEPTS]
    variables = {"DYME_PORT": str(port), "DYME_ADMIN_KEY": key, "DYME_EMBEDDER": "none"}
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"Authorization": f"Bearer {key}"},
        timeout=PATIENCE,
        trust_env=False,
    )
    with client, subprocess.Popen(command, env=os.environ | variables) as server:
        try:
            wait_until_ready(server, client)
            return client.post("/generate", json={"prompt": prompt, "seed": 7})
        finally:
            server.kill()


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
