"""The progress bar of the commands that train, verify or evaluate."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dyme_training.settings import TrainingProgress

LOG_LINES = 50
"""The progress lines written for each task when stderr is not a terminal: one every 2%."""


@contextmanager
def progress_bar() -> Iterator[Callable[[TrainingProgress], None]]:
    """Show a progress bar on stderr, and yield the callback that updates it."""
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left, {task.description}", markup=False),
    )
    errors, logged = console.Console(stderr=True), set()
    bar = progress.Progress(
        *columns,
        console=errors,
        speed_estimate_period=3600,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    with bar:
        task = bar.add_task("loading", total=None)

        def report(now: TrainingProgress) -> None:
            bar.update(task, description=now.stage, completed=now.done, total=now.total)
            line = now.total, LOG_LINES * now.done // max(now.total, 1)
            if line not in logged and not errors.is_terminal:
                logged.add(line)
                errors.print(bar.get_renderable())

        yield report
