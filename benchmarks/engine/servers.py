"""Servers in processes of their own, with as many threads as this one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import httpx
import psutil
import torch

from dyme.request import Request
from tests.service import programs

LOCKED = ("-m", "benchmarks.engine.locked_server")
DAY = 86400


@dataclass(frozen=True)
class Server:
    client: httpx.Client
    process: psutil.Process

    def generate(self, request: Request) -> httpx.Response:
        body = {field: value for field, value in asdict(request).items() if value is not None}
        return self.client.post("/generate", json=body)

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


def threads() -> dict[str, str]:
    return {"OMP_NUM_THREADS": str(torch.get_num_threads())}


def flags(**options: object) -> list[str]:
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


@contextmanager
def serving(*arguments: str, entry: Sequence[str] = programs.DYME) -> Iterator[Server]:
    details = {"variables": threads(), "entry": entry, "cwd": Path.cwd(), "patience": DAY}
    with programs.serving(*arguments, **details) as (server, client):
        yield Server(client, psutil.Process(server.process.pid))
