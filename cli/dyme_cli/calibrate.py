"""`dyme calibrate`: take a folder of innocent pictures as the judge's background."""

from pathlib import Path
from typing import Annotated

import typer

from dyme import demo
from dyme.detection.results import DEFAULT_FALSE_ALARMS
from dyme_cli import options
from dyme_cli.options import option
from dyme_cli.progress import progress_bar
from dyme_training.settings import TrainingProgress


def calibrate(
    folder: Annotated[
        Path,
        typer.Argument(
            help="Pictures like those that will be checked, which show nothing listed.",
            exists=True,
            file_okay=False,
        ),
    ],
    store: Annotated[str, option("store", "Where to keep them: a folder or an s3:// URL.")],
    concepts: Annotated[
        Path | None,
        option(
            "concepts",
            "A list. Pictures that clearly show one of its concepts are left out.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    judge: options.JudgeOption = None,
    false_alarms: options.FalseAlarmsOption = DEFAULT_FALSE_ALARMS,
    device: options.DeviceOption = "auto",
) -> None:
    """Make --false-alarms hold for your own kind of picture. It replaces any earlier folder."""
    if judge == "none":
        raise typer.BadParameter("give the judge that is to be calibrated.", param_hint="--judge")
    listed = options.read_list(concepts) if concepts else None

    from dyme.detection.calibration import calibrate, files_in
    from dyme.detection.detector import open_detector
    from dyme.models.device import choose_device
    from dyme_adapters.store import Store

    files, target = files_in(folder), Store(store, create=False)
    target.bucket.check_writable()
    with progress_bar() as report:
        detector = open_detector(
            judge or ("demo" if concepts and demo.is_demo_list(concepts) else None),
            target,
            choose_device(device, cpu_will_do=True),
            false_alarms=false_alarms,
            references=listed.png if listed else None,
        )
        found = calibrate(
            detector,
            files,
            listed.hierarchy.guarded if listed else (),
            lambda note: typer.echo(note, err=True),
            lambda done, total: report(TrainingProgress("embedding", done, total)),
        )
    typer.echo(
        f"Kept {found.pictures:,} pictures, of {len(files):,} files, in {store} as the background "
        f'of the judge "{detector.name}". Whatever runs with that judge and store now uses them.'
    )
    if listed:
        typer.echo(f"Without them, it flagged {found.flagged:,} at a rate of {false_alarms:g}.")
