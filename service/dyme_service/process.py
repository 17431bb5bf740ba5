"""The life of a process: what it starts, in which order, and how it stops without losing a job."""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
    nullcontext,
)
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI

from dyme_adapters.errors import DymeError
from dyme_service.api import probes
from dyme_service.app import create_api
from dyme_service.db.database import Database, database_url
from dyme_service.db.sqlite_file import check_after_crash
from dyme_service.settings import Settings
from dyme_service.wiring import Components
from dyme_service.workers.loader import still_loading
from dyme_service.workers.memory import use_one_arena

if TYPE_CHECKING:
    from dyme_service.runtime import WorkerRuntime

Until = Callable[[], Awaitable[object]]
SIGNALS = (signal.SIGTERM, signal.SIGINT)


def bind(host: str, port: int) -> socket.socket:
    """Bind the port. This comes first, so that a port in use fails before any file is created."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise DymeError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port."
        ) from error
    return listener


async def run_server(
    components: Components, listener: socket.socket, runtime: "WorkerRuntime | None", until: Until
) -> None:
    """Serve the API, and start any workers beside it. The API stops before the workers do."""
    if not runtime:  # A model's threads allocate without the GIL, and could contend for one arena.
        use_one_arena()
    health = runtime.health() if runtime else components.health()
    async with (
        components.running(),
        AsyncExitStack() as workers,
        _serving(create_api(components, health), listener, components.settings),
    ):
        await (runtime.run(workers, until()) if runtime else until())


async def run_worker(
    components: Components, listener: socket.socket | None, runtime: "WorkerRuntime", until: Until
) -> None:
    """Run a fleet's worker. Its probes answer while its model loads and while it drains."""
    app = create_api(components, runtime.health(), [probes.router])
    async with (
        components.running(),
        _serving(app, listener, components.settings) if listener else nullcontext(),
        AsyncExitStack() as workers,
    ):
        await runtime.run(workers, until())


@contextmanager
def process_components(settings: Settings, is_worker: bool = False) -> Iterator[Components]:
    """Build a process's components. Leaving the block closes the database, and may exit."""
    # torch reads this as it loads. Without huge pages, a tenth of a step on a CPU is page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if file := Database(database_url(settings.database, settings.data)).file:
        check_after_crash(file)
    components = Components(settings, is_worker)
    with closing(components.database):
        yield components
    if still_loading():  # torch aborts if the interpreter shuts down under one of its threads.
        os._exit(0)


async def signalled() -> None:
    """Wait for SIGTERM or Ctrl-C. A second one ends the process at once."""
    loop, heard = asyncio.get_running_loop(), asyncio.Event()
    for number in SIGNALS:
        loop.add_signal_handler(number, heard.set)
    await heard.wait()
    for number in SIGNALS:
        loop.remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)


class _Server(uvicorn.Server):
    """A uvicorn server that leaves signals to this module."""

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


@asynccontextmanager
async def _serving(
    app: FastAPI, listener: socket.socket, settings: Settings
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,  # Longer than a load balancer's usual 60.
        timeout_graceful_shutdown=round(settings.drain_seconds),
    )
    server = _Server(config)
    listener.listen(config.backlog)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving
