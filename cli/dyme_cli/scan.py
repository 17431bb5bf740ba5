"""`dyme scan`: find the listed concepts in every picture of a folder or a bucket."""

import atexit
import gc
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from dyme.detection.results import DEFAULT_FALSE_ALARMS
from dyme.errors import quoted
from dyme_adapters.errors import DymeError
from dyme_cli import options
from dyme_cli.options import option
from dyme_cli.progress import progress_bar
from dyme_cli.resolve import echo_json
from dyme_training.settings import TrainingProgress


def scan(
    location: Annotated[
        str, typer.Argument(help="The pictures: a folder or an s3:// URL.", metavar="FOLDER")
    ],
    concepts: options.RequiredConceptsOption,
    folder: Annotated[
        Path, option("index", "The folder that keeps the pictures' embeddings.", file_okay=False)
    ],
    index_only: Annotated[
        bool, option("index-only", "Search the index as it is, and do not look for changes.")
    ] = False,
    judge: options.JudgeOption = None,
    false_alarms: options.FalseAlarmsOption = DEFAULT_FALSE_ALARMS,
    licensed: options.LicensedOption = None,
    store: options.JudgeStoreOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Print a line of JSON, as `dyme check` does, for each picture that shows a listed concept.

    Only new and changed files are read. The exit status is 1 if something could not be checked.
    """
    from dyme.checker import Checker
    from dyme.scanning.index import open_index
    from dyme.scanning.search import listed_pictures
    from dyme.scanning.sources import open_source
    from dyme.scanning.update import update

    atexit.register(gc.freeze)  # Or Python spends over a second collecting torch's objects.
    source = open_source(location)
    checker = Checker(
        concepts,
        store,
        judge=judge,
        false_alarms=false_alarms,
        licensed=licensed or (),
        embedder="none",
        device=device,
    )
    _note(checker.warnings)
    with open_index(folder, source.root, update=not index_only) as index:
        unchecked = listed = 0
        if not index_only:
            with progress_bar() as report:
                unchecked = _note(
                    update(source, index, checker, lambda *now: report(TrainingProgress(*now)))
                )
        files, unread, pictures = index.counts()
        if not files:
            raise DymeError(f"The index in {folder} has nothing of {location}. Check the paths.")
        _note([f"Searching {pictures:,} pictures."])
        for path, check in listed_pictures(index, checker):
            echo_json({"file": source.file(path), **check.reply()})
            listed += 1
        unchecked += _note(f"{source.file(path)}: {why}" for path, why in index.problems())
    if index_only and unread:
        _note([f"The index has yet to read {unread:,} of its {files:,} files."])
        unchecked += unread
    if unsought := [each["name"] for each in checker.held_by("words")]:
        _note([f"The judge cannot look for {quoted(unsought)}. Give them reference pictures."])
    _note([f"Pictures searched: {pictures:,}. Listed: {listed:,}. Not checked: {unchecked:,}."])
    raise typer.Exit(int(unchecked > 0))


def _note(lines: Iterable[str]) -> int:
    """Print lines on stderr as they come, and count them."""
    count = 0
    for line in lines:
        print(line, file=sys.stderr)
        count += 1
    return count
