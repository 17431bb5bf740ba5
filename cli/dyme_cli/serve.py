"""`dyme serve`: the API and the console, with or without workers."""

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
    from dyme_service.process import bind, run_server, signalled
    from dyme_service.runtime import WorkerRuntime
    from dyme_service.wiring import Components

    log_as_json()
    listener = bind(settings.host, PORT if settings.port is None else settings.port)
    components = Components(settings)
    runtime = None if settings.redis else WorkerRuntime(components, ("generate", "train"))

    async def welcome_and_wait() -> None:
        print(_welcome(components, listener.getsockname()[1]), flush=True)
        await signalled()

    asyncio.run(run_server(components, listener, runtime, welcome_and_wait))


def _welcome(components: "Components", port: int) -> str:
    """The first key is made only now, so that a start which fails cannot lose it unprinted."""
    settings = components.settings
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = settings.public_url or f"http://{f'[{host}]' if ':' in host else host}:{port}"
    url = url.rstrip("/")
    if not (key := components.keys.first_admin()):
        return f"\ndyme is serving at {url}, with its console at {url}/console\n"
    listed = [leaf.name for leaf in components.policies.current().hierarchy.leaves[:1]]
    body = shlex.quote(json.dumps({"prompt": " and ".join([*listed, "a zebra"])}))
    return f"""
dyme is serving at {url}

Admin key (shown only this once): {key}
Sign in: {url}/console/login#key={key}

curl {url}/generate -H 'Authorization: Bearer {key}' -H 'Content-Type: application/json' \
-H 'Accept: image/png' -d {body} -o zebra.png
"""
