"""`dyme adapters`: a server's releases, or the offers in a store that no server uses yet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dyme_adapters.errors import DymeError
from dyme_adapters.release import Entry, Release
from dyme_cli import options
from dyme_cli.options import DATA, DatabaseOption, DataOption, StoreOption, option
from dyme_cli.progress import progress_bar
from dyme_cli.records import Access, JsonOption, open_database, open_store, print_json, print_table
from dyme_service.auth.actor import COMMAND_LINE

if TYPE_CHECKING:
    from dyme_service.releases.repository import ReleaseRepository

app = typer.Typer(help="List, export, import and roll back adapters.", no_args_is_help=True)
HISTORY = 50
"""How many of a model's releases `list --history` shows."""
NO_ADAPTERS = "{} has no adapters. `dyme train` makes some."
FingerprintOption = Annotated[
    str | None,
    option("fingerprint", "The start of a model's fingerprint, where there are several."),
]


@app.command("list")
def list_adapters(
    context: typer.Context,
    history: Annotated[bool, option("history", "Show the releases, newest first.")] = False,
    store: StoreOption = None,
    data: DataOption = DATA,
    database: DatabaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show each model's adapters, and what verification saw."""
    repository = context.with_resource(_repository(store, data, database, "read"))
    releases = repository.releases()
    if history:
        ids = (id for r in releases for id in repository.log(r.fingerprint)[::-1][:HISTORY])
        releases = [repository.load(id) for id in ids]
    if as_json:
        print_json({"id": release.id, **asdict(release)} for release in releases)
    elif history:
        rows = ((r.id[:12], r.fingerprint[:12], len(r.entries), len(r.rejected)) for r in releases)
        print_table(("RELEASE", "MODEL", "ADAPTERS", "REJECTED"), rows)
    elif not releases:
        typer.echo(NO_ADAPTERS.format(repository.store.bucket.location))
    else:
        for release in releases:
            typer.echo(f"Release {release.id[:12]}, for the model {release.fingerprint[:12]}")
            _print_entries([*release.entries.items(), *release.rejected.items()])


@app.command()
def export(
    context: typer.Context,
    out: Annotated[Path, option("out", "The folder to write.", file_okay=False)],
    concepts: Annotated[
        list[str] | None,
        typer.Argument(help="The concepts to export, by id or name.", show_default="all"),
    ] = None,
    fingerprint: FingerprintOption = None,
    store: StoreOption = None,
    data: DataOption = DATA,
    database: DatabaseOption = None,
) -> None:
    """Write adapters for diffusers and peft: one concept in OUT, several in OUT/<id>."""
    from dyme_adapters.exports import export_concept

    repository = context.with_resource(_repository(store, data, database, "read"))
    release = _release(repository, fingerprint)
    for id in [_id(release, name) for name in concepts] if concepts else release.entries:
        folder = out if concepts and len(concepts) == 1 else out / id
        try:
            export_concept(release, id, repository.store, folder)
        except OSError as error:
            raise DymeError(f"{folder} cannot be written: {error.strerror}.") from error
        typer.echo(folder)


@app.command("import")
def import_adapters(
    context: typer.Context,
    paths: Annotated[
        list[Path],
        typer.Argument(help="Exports, peft folders, or diffusers or kohya files.", exists=True),
    ],
    concept: Annotated[
        str | None, option("concept", "The concept that a LoRA erases, unless dyme exported it.")
    ] = None,
    concepts: options.ConceptsOption = None,
    model: options.ModelOption = "demo",
    judge: options.JudgeOption = None,
    dtype: options.DtypeOption = "auto",
    weights: options.WeightsOption = "auto",
    device: options.DeviceOption = "auto",
    steps: options.StepsOption = None,
    guidance: options.GuidanceOption = None,
    scheduler: options.SchedulerOption = None,
    composition: options.CompositionOption = "additive",
    store: StoreOption = None,
    data: DataOption = DATA,
    database: DatabaseOption = None,
) -> None:
    """Verify adapters on the model, and publish those that pass.

    Given the export of another model's release, this carries it over to a fine-tune.
    """
    from dyme_service.workers.importing import Import
    from dyme_training.settings import TrainSettings, bank_progress

    repository = context.with_resource(_repository(store, data, database, "create"))
    listed = options.read_list(concepts).hierarchy if concepts else repository.hierarchy()
    found, faults = Import.find(paths, listed, concept), []
    if found.loras:
        from dyme.bank import open_judge
        from dyme.models.loading import load_model
        from dyme.models.options import LoadOptions

        base = load_model(model, LoadOptions(dtype, device, steps, guidance, scheduler, weights))
        adapters, settings = found.read(base), TrainSettings(composition=composition)
        with progress_bar() as report:
            verifier = open_judge(judge, base, repository.store, bank_progress(report))
            entries = found.publish(adapters, repository, base, verifier, settings, report)
        _print_entries(list(entries.items()))
        if failed := sum(entry.verification.status == "failed" for entry in entries.values()):
            faults += [f"{failed} of {len(entries)} failed verification, and were not published."]
    if found.unlisted:
        faults += [f"Left out the adapter for {id}, which is not listed." for id in found.unlisted]
        faults += ["Give their list with --concepts, or name a listed concept with --concept."]
    if faults:
        raise DymeError("\n".join(faults))


@app.command()
def rollback(
    context: typer.Context,
    to: Annotated[
        str | None,
        option(
            "to",
            "The release to return to: its id, or the start of it.",
            show_default="the one before",
        ),
    ] = None,
    fingerprint: FingerprintOption = None,
    store: StoreOption = None,
    data: DataOption = DATA,
    database: DatabaseOption = None,
) -> None:
    """Return to an earlier release. A concept that loses its adapter is blocked, not lifted."""
    repository = context.with_resource(_repository(store, data, database, "write"))
    target = repository.get(to) if to else None
    if target and not target.fingerprint.startswith(fingerprint or ""):
        raise DymeError(f"Release {to} is for another model, {target.fingerprint[:12]}.")
    before = _release(repository, target.fingerprint if target else fingerprint)
    if before == target:
        typer.echo(f"Release {before.id[:12]} is already the current one. Nothing was changed.")
        return
    repository.rollback(COMMAND_LINE, to=to, fingerprint=before.fingerprint)
    after = _release(repository, before.fingerprint)
    typer.echo(f"Rolled back from release {before.id[:12]} to {after.id[:12]}.")
    changed = [id for id, entry in before.entries.items() if after.entries.get(id) != entry]
    now = {id: entry.recipe for id, entry in after.entries.items()}
    rows = ((id, before.entries[id].recipe, now.get(id, "blocked")) for id in changed)
    print_table(("CONCEPT", "WAS", "NOW"), rows)


@contextmanager
def _repository(
    store: str | None, data: Path, database: str | None, access: Access
) -> Iterator["ReleaseRepository"]:
    """The server's releases if a database was named, or the one in DATA uses this store."""
    from dyme_service.policy.policies import Policies
    from dyme_service.policy.watermark import PolicyWatermark
    from dyme_service.releases.in_force import Releases
    from dyme_service.releases.repository import Offers

    adapters, served = open_store(store, data, access), bool(database)
    if not served and (data / "dyme.db").expanduser().exists():
        with open_database(None, data, "read") as records:
            served = PolicyWatermark(records, adapters.bucket).own() is not None
    if not served:
        yield Offers(adapters)
        return
    with open_database(database, data, "read" if access == "read" else "write") as records:
        yield Releases(Policies(records, adapters.bucket, None), adapters)


def _release(repository: "ReleaseRepository", fingerprint: str | None) -> Release:
    releases = [release for release in repository.releases() if repository.log(release.fingerprint)]
    found = [release for release in releases if release.fingerprint.startswith(fingerprint or "")]
    if not releases:
        raise DymeError(NO_ADAPTERS.format(repository.store.bucket.location))
    if len(found) != 1:
        models = ", ".join(release.fingerprint[:12] for release in releases)
        raise DymeError(f"Choose one model with --fingerprint: {models}.")
    return found[0]


def _id(release: Release, name: str) -> str:
    from dyme.erasure.eligibility import name_key

    named = [id for id, e in release.entries.items() if name_key(e.name) == name_key(name)]
    found = [name] if name in release.entries else named
    if len(found) != 1:
        raise DymeError(f'{len(found)} adapters are for "{name}". Give an id that `list` shows.')
    return found[0]


def _print_entries(entries: list[tuple[str, Entry]]) -> None:
    def row(id: str, entry: Entry) -> tuple[object, ...]:
        seen = entry.verification
        shown = f"{seen.shown_before} -> {seen.shown_after} of {seen.images}" if seen.images else ""
        return id, entry.name, entry.recipe, entry.digest[:12], seen.status, shown, seen.reason

    header = ("CONCEPT", "NAME", "RECIPE", "DIGEST", "VERIFICATION", "SHOWN", "REASON")
    print_table(header, (row(*item) for item in entries))
