"""GET /v1/models, which OpenAI's clients call to learn what they may ask for."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from dyme_service.settings import Settings
from dyme_service.web.auth import AnyKey
from dyme_service.web.dependencies import RegistryDep, SettingsDep
from dyme_service.workers.registry import WorkerRegistry

router = APIRouter(tags=["OpenAI"])


class Model(BaseModel):
    id: str = Field(description="What the workers were given as `--model`.")
    object: Literal["model"] = "model"
    created: int = Field(default=0, description="Always 0, since a checkpoint has no date.")
    owned_by: str = "dyme"


class Models(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


def served_models(registry: WorkerRegistry, settings: Settings) -> list[str]:
    """The names of the workers' models. A process with its own worker knows before that starts."""
    if settings.checks_only:
        return []
    workers = registry.expected() if settings.redis else []
    return sorted({worker.facts.name for worker in workers}) or [settings.model]


@router.get("/v1/models")
def list_models(_: AnyKey, registry: RegistryDep, settings: SettingsDep) -> Models:
    """The model that is served. A fleet that is changing its model has two."""
    return Models(data=[Model(id=name) for name in served_models(registry, settings)])
