"""`dyme worker`: run one process that generates images or trains adapters for `dyme serve`."""

from typing import Annotated

from dyme_adapters.errors import DymeError
from dyme_cli.options import option
from dyme_cli.server_options import with_settings
from dyme_service.settings import Settings, WorkerRole

RoleOption = Annotated[
    WorkerRole, option("role", "The worker's job: generate images, or train adapters.")
]


@with_settings
def worker(settings: Settings, role: RoleOption = "generate") -> None:
    """Run a worker for `dyme serve --redis`. With --port, it serves health probes and metrics."""
    if role == "generate" and not settings.redis:
        raise DymeError("A generating worker needs --redis: the same one that `dyme serve` has.")
    if role == "train" and not settings.runs_model:
        raise DymeError("With --model none or --upstream, nothing is trained. Run no such worker.")

    import asyncio

    from dyme_service.logs import log_as_json
    from dyme_service.process import bind, process_components, run_worker, signalled
    from dyme_service.runtime import WorkerRuntime

    log_as_json()
    listener = None if settings.port is None else bind(settings.host, settings.port)
    with process_components(settings, is_worker=True) as components:
        runtime = WorkerRuntime(components, [role])
        asyncio.run(run_worker(components, listener, runtime, signalled))
