"""`dyme resolve`: find the listed concepts that a prompt names or describes, and say why."""

import json
from typing import Annotated

import typer

from dyme_cli.options import EmbedderOption, RequiredConceptsOption, option, read_list


def resolve(
    concepts: RequiredConceptsOption,
    prompt: Annotated[str | None, typer.Argument(help="The prompt.", show_default=False)] = None,
    prompts: Annotated[
        typer.FileText | None,
        option(
            "prompts",
            "A UTF-8 file of prompts, one a line; - is standard input.",
            encoding="utf-8-sig",
        ),
    ] = None,
    erase: Annotated[
        list[str] | None, option("erase", "Add a listed concept, by name or id.")
    ] = None,
    embedder: EmbedderOption = "auto",
) -> None:
    """Print the listed concepts that each prompt names or describes, as a line of JSON."""
    from dyme.concepts.resolver import Resolver
    from dyme.concepts.semantic.embedder import load_embedder
    from dyme.erasure.filtering import safe_prompt

    if (prompt is None) == (prompts is None):
        raise typer.BadParameter("Give either a prompt or --prompts FILE.")
    try:
        texts = [line.removesuffix("\n") for line in prompts] if prompts else [prompt or ""]
    except UnicodeDecodeError:
        raise typer.BadParameter("Save the file as UTF-8.", param_hint="--prompts") from None
    resolver = Resolver(read_list(concepts).hierarchy, load_embedder(embedder))
    for text in texts:
        subset = resolver.resolve(text, erase or ())
        safe = safe_prompt(subset, resolver.resolve)
        echo_json({"prompt": text, **subset.record(), "safe_prompt": safe})


def echo_json(line: object) -> None:
    """Print a value as one line of JSON in UTF-8, whatever the terminal's encoding."""
    typer.echo(json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace"))
