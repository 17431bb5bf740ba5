"""`dyme doctor`: checks a deployment before it is started."""

import typer

from dyme_cli.server_options import with_settings
from dyme_service.settings import Settings

COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@with_settings
def doctor(settings: Settings) -> None:
    """Check what `serve` would use, given its options. Changes nothing; exits 1 on a failure."""
    import logging

    from dyme_service.doctor.examination import examine

    logging.getLogger("docket").setLevel(logging.CRITICAL)  # It logs what the check then says.
    failed = False
    for name, finding in examine(settings):
        verdict = typer.style(f"{finding.verdict:4}", fg=COLOURS.get(finding.verdict))
        typer.echo(f"{verdict}  {name:8}  {finding.line}")
        failed |= finding.verdict == "fail"
    raise typer.Exit(int(failed))
