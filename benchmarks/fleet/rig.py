"""An embedded server or a whole fleet, started on loopback and stopped again."""

import os
import tempfile
from contextlib import ExitStack
from typing import Any

import httpx

from tests.service.programs import Dyme, Postgres, Redis

KEY = "admin-key-for-benchmarks"


class Rig(ExitStack):
    """`settings` go to every process, as DYME_ variables."""

    def __init__(self, **settings: object) -> None:
        super().__init__()
        self.data = self.enter_context(tempfile.TemporaryDirectory(prefix="dyme-benchmark-"))
        self.variables: dict[str, str] = {}
        self.set(data=self.data, admin_key=KEY, recipe="instant", embedder="none", **settings)

    def set(self, **settings: object) -> None:
        self.variables |= {f"DYME_{name.upper()}": str(value) for name, value in settings.items()}

    def add_redis_and_postgres(self) -> tuple[Redis, Postgres]:
        redis = self.enter_context(Redis()).start()
        postgres = self.enter_context(Postgres(durable=True)).start()
        self.set(redis=redis.url, database=postgres.new_database())
        return redis, postgres

    def launch(self, command: str, **details: Any) -> Dyme:
        """Without waiting for it, so that several can load at once."""
        return self.enter_context(Dyme(command, variables=self.variables, **details)).launch()

    def client(self, server: Dyme) -> httpx.Client:
        return self.enter_context(server.client(KEY))


def machine() -> str:
    return f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}"
