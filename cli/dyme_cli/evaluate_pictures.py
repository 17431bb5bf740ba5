"""`dyme eval --pictures`: score the judge on labelled pictures."""

from pathlib import Path

import typer

from dyme.errors import quoted
from dyme_cli.progress import progress_bar

JUDGE_OPTIONS = {"concepts", "judge", "false_alarms", "embedder", "store", "device"}
"""The options of `dyme check` that `dyme eval` has too."""


def refuse_other_options(context: typer.Context) -> None:
    """Refuse an option that would have no effect. A DYME_ variable may be meant for a server."""
    for name in sorted(context.params.keys() - JUDGE_OPTIONS - {"pictures", "out", "data"}):
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE":
            raise typer.BadParameter(f"--{name.replace('_', '-')} does not apply with --pictures.")


def evaluate_pictures(
    index: Path,
    concepts: str | None,
    out: Path,
    store: str | None,
    judge: str | None,
    false_alarms: float,
    device: str,
) -> None:
    """Print the judge's figures. The exit status is 1 if a file is not a picture."""
    if not concepts:
        raise typer.BadParameter("--pictures needs --concepts, the list to look for.")

    from rich import box, console, table

    from dyme.checker import Checker
    from dyme_training.evaluation.pictures.measure import measure
    from dyme_training.evaluation.pictures.results import FIGURES
    from dyme_training.evaluation.suites import list_file

    listed = list_file(concepts)
    checker = Checker(
        listed, store, judge=judge, false_alarms=false_alarms, embedder="none", device=device
    )
    for warning in checker.warnings:
        typer.echo(warning, err=True)
    with progress_bar() as report:
        results = measure(index, listed, checker, out, report)
    columns = [table.Column(name, justify="right") for name in ("%", "95% interval", "Pictures")]
    title = f"The judge, at --false-alarms {false_alarms:g}"
    sheet = table.Table("", *columns, title=title, box=box.SIMPLE_HEAD)
    for name, own in results.figures.items():
        cells = (f"{own.value:.1f}", f"{own.low:.1f}–{own.high:.1f}") if own else ("", "")
        sheet.add_row(FIGURES[name][0], *cells, f"{own.images if own else 0:,}")
    console.Console().print(sheet)
    if results.unlisted:
        typer.echo(f"Not listed, and so innocent: {quoted([*results.unlisted])}.")
    for cause in results.unread.values():
        typer.echo(f"Left out {cause}", err=True)
    typer.echo(f"See {out / 'report.html'} and {out / 'results.json'}.")
    raise typer.Exit(int(bool(results.unread)))
