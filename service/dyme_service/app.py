"""Builds the FastAPI application: every route for `dyme serve`, only probes for `dyme worker`."""

import sys
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import yaml
from fastapi import APIRouter, FastAPI

from dyme_service.api import (
    audit,
    check,
    concepts,
    generate,
    jobs,
    keys,
    licences,
    matches,
    openai,
    openai_edits,
    probes,
    receipts,
    releases,
    reviews,
    takedowns,
)
from dyme_service.api.errors import ERROR_DESCRIPTIONS, answer_errors, documented
from dyme_service.api.middleware import RequestLog
from dyme_service.console import routes as console
from dyme_service.health import Health
from dyme_service.web.body_limit import BodyLimit
from dyme_service.wiring import Components

POLICY = (takedowns, matches, concepts, licences, releases, reviews, receipts, audit, keys)
IMAGES = (generate, check, jobs, openai, openai_edits)
ROUTERS = [module.router for module in (*IMAGES, *POLICY, probes)] + console.routers


class Application(FastAPI):
    """A FastAPI application that answers every failure in dyme's format."""

    def __init__(self, routers: Iterable[APIRouter] = ROUTERS) -> None:
        super().__init__(
            title="dyme",
            summary="Image generation with listed concepts erased.",
            version=version("dyme"),
            responses=documented(ERROR_DESCRIPTIONS),
            generate_unique_id_function=lambda route: route.name,
            redoc_url=None,
        )
        for router in routers:
            self.include_router(router)
        answer_errors(self)

    def openapi(self) -> dict[str, Any]:
        """Publish the OpenAPI document, with dyme's JSON errors in place of FastAPI's 422s."""
        document = super().openapi()
        error = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}}
        for operation in (each for path in document["paths"].values() for each in path.values()):
            operation["responses"].pop("422", None)
            for status, response in operation["responses"].items():
                if int(status) >= 400:
                    response["content"] = error
        for unused in ("HTTPValidationError", "ValidationError"):
            document["components"]["schemas"].pop(unused, None)
        return document


def create_api(
    components: Components, health: Health, routers: Iterable[APIRouter] = ROUTERS
) -> FastAPI:
    """Build the application, and make each of `components` available to routes by its type."""
    app = Application(routers)
    app.state.provided = {type(part): part for part in (*vars(components).values(), health)}
    app.add_middleware(BodyLimit, settings=components.settings)
    app.add_middleware(RequestLog, metrics=components.metrics)
    return app


if __name__ == "__main__":  # python -m dyme_service.app > openapi.yaml
    document = Application().openapi()
    yaml.safe_dump(document, sys.stdout, sort_keys=False, allow_unicode=True, width=100)
