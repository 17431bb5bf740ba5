"""Steady load from clients that behave as a careful backend does, and a record of what they got."""

import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx


@dataclass
class Call:
    """One accepted job."""

    id: str
    name: str | None
    """The character that its prompt names."""
    accepted_at: float
    asked_at: float = 0
    """When the request that fetched its ending was sent."""
    ending: dict[str, Any] = field(default_factory=dict)


class Load:
    def __init__(self, api: httpx.Client, names: list[str], clients: int) -> None:
        self.api, self.calls = api, list[Call]()
        self._stopping, self._pool = threading.Event(), ThreadPoolExecutor(clients)
        self._clients = [self._pool.submit(self._work, names, seed) for seed in range(clients)]

    def submit(self, name: str | None, **fields: int) -> Call | None:
        """None if the concept is blocked."""
        body = {"prompt": f"{name} and a zebra" if name else "a zebra", **fields}
        headers = {"Prefer": "respond-async", "Idempotency-Key": uuid.uuid4().hex}
        reply, _ = self._insist("POST", "/generate", json=body, headers=headers)
        if reply.status_code == 403:
            return None
        self.calls.append(call := Call(reply.raise_for_status().json()["id"], name, time.time()))
        return call

    def finish(self, call: Call, patience: float = 900) -> None:
        while not call.ending and time.time() < call.accepted_at + patience:
            time.sleep(0.5)
            reply, call.asked_at = self._insist("GET", f"/jobs/{call.id}")
            if reply.raise_for_status().json()["status"] not in ("queued", "running"):
                call.ending = reply.json()

    def succeeded(self) -> int:
        return sum(call.ending.get("status") == "succeeded" for call in self.calls)

    def stop(self) -> None:
        self._stopping.set()
        for client in self._clients:
            client.result()

    def _work(self, names: list[str], seed: int) -> None:
        chance = random.Random(seed)
        while not self._stopping.is_set():
            if call := self.submit(chance.choice([*names, None]), seed=chance.randrange(10**6)):
                self.finish(call)

    def _insist(self, method: str, path: str, **details: Any) -> tuple[httpx.Response, float]:
        """Repeats the request while the API is away or answers 503. Any other 5xx is a failure."""
        for _ in range(600):
            sent_at = time.time()
            with suppress(httpx.TransportError):
                reply = self.api.request(method, path, **details)
                if reply.status_code != 503:
                    return reply, sent_at
            time.sleep(0.5)
        raise TimeoutError(f"The API never answered {method} {path}.")
