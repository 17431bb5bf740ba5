"""`dyme keys`: create, list and revoke a server's API keys, directly in its database."""

from typing import Annotated

import typer

from dyme_cli.options import DATA, DatabaseOption, DataOption, option
from dyme_cli.records import JsonOption, open_database, print_json, print_table
from dyme_service.auth.actor import COMMAND_LINE, DEFAULT_TENANT, Role

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@app.command()
def create(
    role: Annotated[Role, option("role", "The role, which decides what the key may do.")],
    tenant: Annotated[
        str, option("tenant", "The tenant whose jobs and licences the key has.")
    ] = DEFAULT_TENANT,
    name: Annotated[str, option("name", "The key's holder, as the audit log names them.")] = "",
    rate_limit: Annotated[
        int | None,
        option("rate-limit", "The most default images, and checks, in a minute.", min=1),
    ] = None,
    data: DataOption = DATA,
    database: DatabaseOption = None,
) -> None:
    """Create an API key and print it. It cannot be shown again."""
    from dyme_service.auth.keys import Keys

    with open_database(database, data, "create") as records:
        key, secret = Keys(records).create(
            role, COMMAND_LINE, tenant=tenant, name=name, rate_limit=rate_limit
        )
    typer.echo(f"Made {key.id}, with the {role} role, in {records.name}.", err=True)
    typer.echo(secret)


@app.command("list")
def list_keys(
    data: DataOption = DATA, database: DatabaseOption = None, as_json: JsonOption = False
) -> None:
    """List the API keys, without their secrets."""
    from dyme_service.auth.keys import Keys

    with open_database(database, data, "read") as records:
        found = Keys(records).all()
    if as_json:
        print_json(found)
        return
    rows = (
        (k.id, k.role, k.tenant, k.name, k.rate_limit, k.created_at.date(), k.revoked_at)
        for k in found
    )
    print_table(("ID", "ROLE", "TENANT", "NAME", "RATE LIMIT", "CREATED", "REVOKED"), rows)


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")],
    data: DataOption = DATA,
    database: DatabaseOption = None,
) -> None:
    """Revoke an API key. Its next request is refused."""
    from dyme_service.auth.keys import Keys

    with open_database(database, data, "write") as records:
        revoked = Keys(records).revoke(key, COMMAND_LINE)
    typer.echo(f"Revoked {revoked.id}.")
