"""What `dyme eval` shows in the terminal."""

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
