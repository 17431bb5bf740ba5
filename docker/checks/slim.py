"""In the API image's environment: the application can be built, and there is no torch."""

from importlib.util import find_spec

from dyme_service.app import create_api
from dyme_service.settings import Settings
from dyme_service.wiring import Components

if __name__ == "__main__":
    heavy = [name for name in ("torch", "diffusers", "transformers") if find_spec(name)]
    assert not heavy, f"The API image has {heavy}."
    components = Components(Settings())
    assert "/generate" in create_api(components, components.health()).openapi()["paths"]
    print("The API is built with no torch.")
