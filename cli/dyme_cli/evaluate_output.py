"""What `dyme eval` shows in the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dyme_training.evaluation.results import Results


def print_tables(results: "Results") -> None:
    from rich import box, console, table
    from rich.text import Text

    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:.1f}"

    for found in results.tables():
        title = f"Harmonic accuracy, %: {found.protocol} on {found.suite}"
        if any(map(found.paper, found.cells)):
            title += " (the paper's in brackets)"
        columns = [table.Column(name, justify="right") for name in (*found.cells, "Mean")]
        sheet = table.Table("Method", *columns, title=Text(title), box=box.SIMPLE_HEAD)
        for method in found.methods:
            figures = []
            for cell, rows in found.cells.items():
                own, paper = rows.get(method), found.paper(cell).get(method)
                theirs = f" ({paper.harmonic:.1f})" if paper and paper.harmonic else ""
                figures.append(figure(own.harmonic.value if own else None) + theirs)
            sheet.add_row(Text(results.titles[method]), *figures, figure(found.mean(method)))
        ceilings = [*map(found.ceiling, found.cells), found.mean_ceiling()]
        sheet.add_row("Ceiling", *map(figure, ceilings))
        console.Console().print(sheet)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, str, float, int], None]]:
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    errors, begun = console.Console(stderr=True), set()
    with progress.Progress(*columns, console=errors) as bar:
        task = bar.add_task("loading", total=None)

        def report(method: str, doing: str, done: float, total: int) -> None:
            bar.update(task, description=f"{method}: {doing}", completed=done, total=total)
            step = method, 50 * done // total
            if step not in begun and not errors.is_terminal:  # a log gets a line every 2%
                begun.add(step)
                errors.print(bar.get_renderable())

        yield report
