"""`dyme recover`: resume with a database that is behind the store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dyme_adapters.errors import DymeError
from dyme_cli.options import DATA, DatabaseOption, DataOption, StoreOption, option
from dyme_cli.records import open_database, open_store, print_table

if TYPE_CHECKING:
    from dyme.concepts.hierarchy import Hierarchy
    from dyme_service.policy.recovery import Recovery

UNRECORDED = (
    "The store has no record of new keys, adapters, receipts or audit entries since the backup. "
    "Make those keys again, and repeat any rollback."
)
UNCONFIRMED = (
    "These come back with the pictures beside their files. The dyme that received them recorded "
    "no hashes in the store, so check that those are the claimant's pictures:"
)
FIRST_RELEASE = (
    "dyme 0.1.0 recorded only the live lists. Since the backup, any alias, licence or "
    "withdrawal is lost too: make those again."
)


def recover(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            help="The files of lost lists, each with its pictures beside it.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    accept: Annotated[bool, option("accept", "Resume, giving up whatever is still lost.")] = False,
    data: DataOption = DATA,
    database: DatabaseOption = None,
    store: StoreOption = None,
) -> None:
    """Show what a restored database has lost, put it back as it was, and resume."""
    from dyme_service.auth.actor import COMMAND_LINE
    from dyme_service.policy import recovery
    from dyme_service.policy.policies import Policies

    with open_database(database, data, "write" if accept else "read") as records:
        policies = Policies(records, open_store(store, data, "read").bucket, None)
        if (conflict := policies.watermark.conflict()) is None:
            typer.echo("The database is not behind the store. Nothing was changed.")
            return
        planned = recovery.plan_recovery(policies, conflict, files or ())
        _show(planned)
        if not accept:
            lost = ", followed by the lost lists' files" if planned.abandoned or files else ""
            raise DymeError(f"Nothing was changed. To resume, run `dyme recover --accept`{lost}.")
        version = recovery.recover(policies, planned, COMMAND_LINE)
    typer.echo(f"Resumed at policy version {version}.")


def _show(planned: "Recovery") -> None:
    conflict = planned.conflict
    typer.echo(
        f"The database is at policy version {conflict.database_version}; "
        f"the store has seen {conflict.store_version}."
    )
    notices = ("filename", "reference", "claimant", "status", "effective_at")
    back = [
        row | {"filename": _aliases(parsed.hierarchy)} if row["kind"] == "alias" else row
        for row, parsed in planned.notices
        if row not in planned.unconfirmed
    ]
    new = [{"filename": parsed.submission.filename} for parsed in planned.new]
    _table("These lists are lost without their files:", planned.abandoned, *notices, "digest")
    _table("These notices come back as they were:", back, *notices)
    _table(UNCONFIRMED, planned.unconfirmed, *notices)
    _table("These notices have changed since, and change again:", planned.changed, *notices)
    _table("These stay in force, as their amendments are lost:", planned.outdated, *notices[:3])
    _table("These licences come back as they were:", planned.licences, "tenant", "name", "status")
    corrections = ("name", "correction", "seen_at")
    _table("These corrections are undone again:", planned.undone, *corrections)
    _table("These corrections come back:", [row for row, _ in planned.corrections], *corrections)
    _table("These corrections are lost from the store:", planned.lost_corrections, *corrections)
    _table("These files match no lost list, and become new notices:", new, "filename")
    typer.echo(f"\n{UNRECORDED}")
    if not all(mark.whole for mark in conflict.marks):
        typer.echo(FIRST_RELEASE)
    elif not conflict.restored:
        typer.echo("This database is new, so it has none of the other's licences.")


def _aliases(listed: "Hierarchy") -> str:
    return "; ".join(f'alias "{alias}" of {c.name}' for c in listed.values() for alias in c.aliases)


def _table(title: str, rows: list[dict[str, Any]], *columns: str) -> None:
    headers = {"filename": "FILE", "effective_at": "EFFECTIVE", "digest": "SHA-256"}
    headers["seen_at"] = "SEEN"
    if rows:
        typer.echo(f"\n{title}")
        header = [headers.get(column, column.upper()) for column in columns]
        print_table(header, ([row[column] for column in columns] for row in rows))
