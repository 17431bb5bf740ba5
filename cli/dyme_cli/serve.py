"""`dyme serve`: run the HTTP API and the web console, with workers unless there is a fleet."""

import json
import shlex
from typing import TYPE_CHECKING

from dyme_cli.server_options import with_settings
from dyme_service.settings import Settings

if TYPE_CHECKING:
    from dyme_service.wiring import Components

PORT = 8000


@with_settings
def serve(settings: Settings) -> None:
    """Serve the API and the console. Without --redis, generate and train in this process too."""
    import asyncio

    from dyme_service.logs import log_as_json
    from dyme_service.process import bind, process_components, run_server, signalled
    from dyme_service.runtime import WorkerRuntime

    log_as_json()
    listener = bind(settings.host, PORT if settings.port is None else settings.port)
    key = None

    async def welcome_and_wait() -> None:
        nonlocal key
        key = components.keys.first_admin()
        print(_welcome(components, listener.getsockname()[1], key), flush=True)
        await signalled()

    with process_components(settings) as components:
        runtime = None if settings.redis else WorkerRuntime(components, ("generate", "train"))
        try:
            asyncio.run(run_server(components, listener, runtime, welcome_and_wait))
        except Exception:
            if key and runtime and not runtime.started:
                components.keys.take_back_first_admin(key)
            raise


def _welcome(components: "Components", port: int, key: str | None) -> str:
    """Write the start-up message: the URL and, on a first start, the admin key and an example."""
    settings = components.settings
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = settings.public_url or f"http://{f'[{host}]' if ':' in host else host}:{port}"
    url = url.rstrip("/")
    serving = f"\ndyme is serving at {url}, with its console at {url}/console\n"
    if not settings.redis:
        does = "checks" if settings.checks_only else "draws"
        part = "model" if settings.runs_model else "judge"
        serving += f"It {does} once its {part} is ready. {url}/readyz says how far that is.\n"
    if not key:
        return serving
    listed = [leaf.name for leaf in components.policies.current().hierarchy.leaves[:1]]
    prompt = " and ".join([*listed, "a zebra"])
    path, arguments = "check", f"--form-string {shlex.quote(f'prompt={prompt}')}"
    if not settings.checks_only:
        headers = "-H 'Content-Type: application/json' -H 'Accept: image/png'"
        body = shlex.quote(json.dumps({"prompt": prompt}))
        path, arguments = "generate", f"{headers} -d {body} -o zebra.png"
    return f"""{serving}
Admin key (shown only this once): {key}
Sign in: {url}/console/login#key={key}

curl --fail --retry 20 {url}/{path} -H 'Authorization: Bearer {key}' {arguments}
"""
