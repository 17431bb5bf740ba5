"""`dyme concepts`: commands that read a list of concepts, with no model and no server."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from dyme.concepts.concept import Concept
from dyme.concepts.lists import read_list_file
from dyme_cli import expand

app = typer.Typer(help="Work with list files.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[
        Path,
        typer.Argument(help="A list: CSV, TSV, XLSX, JSON or text.", exists=True, dir_okay=False),
    ],
) -> None:
    """Print the concepts read from a list, as JSON, and any warnings on standard error."""
    listed = read_list_file(file)
    for warning in listed.warnings:
        typer.echo(f"warning: {warning}", err=True)
    tree = listed.hierarchy
    sections = [_section("concepts", tree.leaves)]
    # The paths of their members say all that there is to say of the other series and brands.
    groups = (tree[id] for id in tree.groups)
    if detailed := [group for group in groups if group != Concept(group.path, kind=group.kind)]:
        sections.append(_section("groups", detailed))
    typer.echo(("{" + ", ".join(sections) + "}").encode())


def _section(key: str, concepts: Iterable[Concept]) -> str:
    """A key of a JSON object, with one concept a line."""
    records = ({"path": each.path, "aliases": each.aliases} | each.listing() for each in concepts)
    lines = (json.dumps(record, ensure_ascii=False) for record in records)
    return f'"{key}": [\n  ' + ",\n  ".join(lines) + "\n]"


app.command()(expand.expand)
