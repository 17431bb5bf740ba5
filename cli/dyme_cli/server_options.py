"""Generates the options of `serve`, `worker` and `doctor`, one for each field of `Settings`."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from typing import Annotated, Any

from dyme_cli import options
from dyme_service.settings import Settings


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command so that typer fills its first parameter, a `Settings`, from options."""
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def parsed(**given: Any) -> None:
        rest = {parameter.name: given.pop(parameter.name) for parameter in own}
        command(Settings(**given), **rest)

    parameters = [*own, *map(_parameter, fields(Settings))]
    parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    parsed.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return parsed


def _parameter(field: Field[Any]) -> inspect.Parameter:
    """Declare a setting's option. A field with no help text takes its option from `options`."""
    if field.metadata:
        option = options.option(field.name.replace("_", "-"), **field.metadata)
        if field.type is bool:
            option.default += f"/--no-{option.default.removeprefix('--')}"
        kind: Any = Annotated[field.type, option]
    else:
        kind = getattr(options, f"{field.name.title().replace('_', '')}Option")
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=kind
    )
