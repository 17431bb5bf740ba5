"""`dyme recover`: resume with a database that is behind the store."""

from pathlib import Path
from typing import Annotated

import typer

from dyme_adapters.errors import DymeError
from dyme_cli.options import DATA, DatabaseOption, DataOption, StoreOption, option
from dyme_cli.records import open_database, open_store, print_table


def recover(
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="The files of lost lists, to put back.", exists=True, dir_okay=False),
    ] = None,
    accept: Annotated[bool, option("accept", "Resume, giving up whatever is still lost.")] = False,
    data: DataOption = DATA,
    database: DatabaseOption = None,
    store: StoreOption = None,
) -> None:
    """Show the takedowns that a restored database has lost, put them back, and resume."""
    from dyme.concepts.lists import ListLimits
    from dyme_service.auth.actor import COMMAND_LINE
    from dyme_service.policy import recovery
    from dyme_service.policy.notices.notice import Submission
    from dyme_service.policy.notices.service import Notices
    from dyme_service.policy.policies import Policies

    records = context.with_resource(open_database(database, data, "write" if accept else "read"))
    policies = Policies(records, open_store(store, data, "read").bucket, None)
    conflict = policies.watermark.conflict()
    if conflict is None:
        typer.echo("The database is not behind the store. Nothing was changed.")
        return
    given = [Submission(file.read_bytes(), file.name) for file in files or ()]
    typer.echo(
        f"The database is at policy version {conflict.database_version}; "
        f"the store has seen {conflict.store_version}."
    )
    if missing := recovery.still_missing(conflict, given):
        typer.echo("These lists were live, and are lost:")
        rows = ((x.filename, x.reference, x.claimant, x.effective_at, x.digest) for x in missing)
        print_table(("FILE", "REFERENCE", "CLAIMANT", "EFFECTIVE", "SHA-256"), rows)
    if not accept:
        raise DymeError(
            "Nothing was changed. To resume, run `dyme recover --accept`, followed by the lost "
            "lists' files. Then revoke again any key or licence that was revoked since the backup."
        )
    version = recovery.recover(
        policies, Notices(policies, ListLimits()), conflict, given, COMMAND_LINE
    )
    typer.echo(f"Resumed at policy version {version}.")
