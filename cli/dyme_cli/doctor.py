"""`dyme doctor`: checks a deployment before it is started."""

import logging
from collections.abc import Iterable
from typing import Annotated

import typer

from dyme_cli.options import option
from dyme_cli.progress import progress_bar
from dyme_cli.server_options import with_settings
from dyme_service.doctor.diagnosis import Diagnosis
from dyme_service.settings import Settings

COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}
TRIAL_NEEDS = {"store", "list", "model", "judge", "device"}
"""The checks that must not have failed or been skipped for `--trial` to run."""
TrialOption = Annotated[
    bool, option("trial", "Also erase one concept on this model, and time a takedown.")
]


@with_settings
def doctor(settings: Settings, context: typer.Context, trial: TrialOption = False) -> None:
    """Check what `dyme serve` would use with these options. Exits with 1 if a check fails."""
    from dyme_service.doctor.examination import examine, try_one_concept

    logging.getLogger("docket").setLevel(logging.CRITICAL)  # The Redis check reports this itself.
    source = context.get_parameter_source("model")
    verdicts = _show(examine(settings, model_given=bool(source and source.name != "DEFAULT")))
    if trial and any(verdicts.get(name) in ("fail", "skip") for name in TRIAL_NEEDS):
        unready = Diagnosis("fail", "Needs the list, store, model, judge and device.")
        verdicts |= _show([("trial", unready)])
    elif trial:
        with progress_bar() as report:
            verdicts |= _show(try_one_concept(settings, report))
    raise typer.Exit(int("fail" in verdicts.values()))


def _show(diagnoses: Iterable[tuple[str, Diagnosis]]) -> dict[str, str]:
    """Print each check's result as it arrives, and return the verdicts by the check's name."""
    verdicts: dict[str, str] = {}
    for name, diagnosis in diagnoses:
        verdict = typer.style(f"{diagnosis.verdict:4}", fg=COLOURS.get(diagnosis.verdict))
        typer.echo(f"{verdict}  {name:9}  {diagnosis.line}")
        verdicts[name] = diagnosis.verdict
    return verdicts
