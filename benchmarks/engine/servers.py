"""Servers in processes of their own, on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import httpx
import psutil
import torch

from dyme.request import Request

DYME = [str(Path(sys.executable).with_name("dyme"))]
LOCKED = [sys.executable, "-m", "benchmarks.engine.locked_server"]


@dataclass(frozen=True)
class Server:
    client: httpx.Client
    process: psutil.Process

    def generate(self, request: Request) -> httpx.Response:
        body = {field: value for field, value in asdict(request).items() if value is not None}
        return self.client.post("/generate", json=body)

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


def environment() -> dict[str, str]:
    """With this process's thread count, and no setting that would name a real database or store."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DYME_")}
    return inherited | {"OMP_NUM_THREADS": str(torch.get_num_threads())}


def flags(**options: object) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


@contextmanager
def serving(command: list[str], log: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    key = secrets.token_urlsafe(32)
    url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {key}"}
    with (
        log.open("w") as file,
        httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False) as client,
        subprocess.Popen(
            [*command, f"--port={port}"],
            env=environment() | {"DYME_ADMIN_KEY": key},
            stdout=file,
            stderr=file,
        ) as process,
    ):
        try:
            while not _ready(client):
                if process.poll() is not None:
                    raise SystemExit(f"The server stopped:\n{log.read_text()}")
                time.sleep(0.5)
            yield Server(client, psutil.Process(process.pid))
        finally:
            process.terminate()


def _ready(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("/readyz", timeout=5).is_success
    return False
