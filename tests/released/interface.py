"""The public interface as lines of text, one for each thing that a caller may rely on.

A line that starts with "requires" is a demand on the caller, so a later version may have fewer of
those and no more. Of every other line it may have more and no fewer.
"""

import dataclasses
import inspect
from collections.abc import Iterator

from typer.main import get_command

import dyme
from dyme_cli.main import app

METHODS = ("get", "post", "put", "patch", "delete")


def describe(openapi):
    return {*_routes(openapi), *_command("dyme", get_command(app)), *_python()}


def _routes(openapi) -> Iterator[str]:
    schemas = openapi["components"]["schemas"]
    for path, item in openapi["paths"].items():
        for method in item.keys() & METHODS:
            route, operation = f"{method.upper()} {path}", item[method]
            yield route
            for parameter in operation.get("parameters", ()):
                place = f"{route} {parameter['in']} {parameter['name']}"
                yield from _schema(place, parameter["schema"], schemas, sent=True)
                if parameter.get("required"):
                    yield f"requires {place}"
            body = operation.get("requestBody", {})
            if body.get("required"):
                yield f"requires {route} body"
            for media, content in body.get("content", {}).items():
                yield from _schema(f"{route} {media} ", content["schema"], schemas, sent=True)
            for status, reply in operation["responses"].items():
                yield f"{route} {status}"
                for media, content in reply.get("content", {}).items():
                    place, schema = f"{route} {status} {media} ", content.get("schema", {})
                    if schema.get("$ref", "").endswith("/ErrorBody"):
                        place = "error "
                    yield from _schema(place, schema, schemas, sent=False)


def _schema(place, schema, schemas, *, sent) -> Iterator[str]:
    """Fields go by their path in the JSON, since the names of schemas are free to change."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    yield place.strip()
    if "type" in schema and (sent or schema["type"] != "null"):
        yield f"{place.strip()}: {schema['type']}"
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{place} = {value}"
    for choice in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _schema(place, choice, schemas, sent=sent)
    for key, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(key), dict):
            yield from _schema(place + suffix, schema[key], schemas, sent=sent)
    for name, field in schema.get("properties", {}).items():
        yield from _schema(f"{place}.{name}", field, schemas, sent=sent)
        if sent and name in schema.get("required", ()):
            yield f"requires {place}.{name}"


def _command(name, command) -> Iterator[str]:
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts]
        if parameter in arguments:
            flags = [f"<{arguments.index(parameter) + 1}>"]
        yield from (f"{name} {flag}" for flag in flags)
        place = f"{name} {flags[0]}"
        variables = parameter.envvar or ()
        for variable in [variables] if isinstance(variables, str) else variables:
            yield f"{place} ${variable}"
        yield from (f"{place} = {value}" for value in parameter.type_descriptor.choices or ())
        if parameter.multiple or parameter.nargs == -1:
            yield f"{place} repeats"
        if parameter.required:
            yield f"requires {place}"
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", subcommand)


def _python() -> Iterator[str]:
    for name in dyme.__all__:
        public = getattr(dyme, name)
        yield f"dyme.{name}"
        if issubclass(public, Exception):
            yield f"dyme.{name} is a DymeError: {issubclass(public, dyme.DymeError)}"
            continue
        if dataclasses.is_dataclass(public):
            yield from (f"dyme.{name}.{field.name}" for field in dataclasses.fields(public))
        for method in ("__init__", "__call__"):
            if method in vars(public):
                yield from _signature(f"dyme.{name}.{method}", vars(public)[method])


def _signature(name, function) -> Iterator[str]:
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = f"{name} {parameter.name}"
        yield place
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{place} is at {position}"
        if parameter.default is parameter.empty:
            yield f"requires {place}"
