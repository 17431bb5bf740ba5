"""The results as one HTML file, with its plots and pictures inside it."""

import io
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from dyme_training.evaluation import scorers
from dyme_training.evaluation.results import Results, Table
from dyme_training.evaluation.study import METHODS

PROTOCOLS = {
    "scope": ("A growing scope", "One concept a prompt, as more are erased."),
    "conjunctions": ("A growing subset, by conjunctions", "Several concepts in one prompt."),
    "hierarchy": ("A growing subset, by hierarchy", "A character, a series or a brand."),
    "ablation": ("Ablations", "The configurations of the paper's Table 4, on two concepts."),
    "rewording": (
        "Second names and descriptions",
        "The prompt avoids the name. The method is given those words (listed), or is not.",
    ),
    "inputs": (
        "Pictures as input",
        "The input shows the concept, and the prompt does not name it. Only the guard checks it.",
    ),
}
PANELS = {
    "harmonic": "Harmonic accuracy ↑",
    "leak": "Not erased ↓",
    "utility": "Utility ↑",
    "bystanders": "Bystanders kept ↑",
}
MARKERS = "osD^vPX<>"


def page(template: str, **values: object) -> str:
    """Fills a template of this package, in which the filter `data` makes a picture's URL."""
    loader = FileSystemLoader(Path(__file__).parent)
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters["data"] = lambda data, kind: (
        f"data:image/{kind};base64,{b64encode(data).decode()}"
    )
    return pages.get_template(template).render(values)


def html(results: Results) -> str:
    return page(
        "report.html",
        setup=results.setup,
        scorer=scorers.NOTES[results.setup["scorer"]],
        titles={name: title for name, (title, _) in METHODS.items()} | dict(results.titles),
        tables=[(table, plot(table, results.titles)) for table in results.tables()],
        protocols=PROTOCOLS,
    )


def plot(table: Table, titles: Mapping[str, str]) -> bytes:
    """Plots a table as SVG. Methods stand side by side, so that equal figures stay visible."""
    figure = Figure((12, 6.4), layout="constrained")
    methods, order, colours = table.methods, list(titles), matplotlib.color_sequences["tab10"]
    for axes, (metric, title) in zip(figure.subplots(2, 2).flat, PANELS.items(), strict=True):
        for place, method in enumerate(methods):
            offset, style = 0.8 * ((place + 0.5) / len(methods) - 0.5), order.index(method)
            found = {
                at + offset: estimate
                for at, rows in enumerate(table.cells.values())
                if method in rows and (estimate := getattr(rows[method], metric))
            }
            below = [max(0, estimate.value - estimate.low) for estimate in found.values()]
            above = [max(0, estimate.high - estimate.value) for estimate in found.values()]
            axes.errorbar(
                list(found),
                [estimate.value for estimate in found.values()],
                [below, above],
                fmt=MARKERS[style % len(MARKERS)],
                color=colours[style % len(colours)],
                markersize=5,
                elinewidth=0.6,
                label=titles[method].replace("$", r"\$"),
            )
        for at in range(1, len(table.cells), 2):
            axes.axvspan(at - 0.5, at + 0.5, color="0.95", zorder=0)
        axes.set(title=title, xlim=(-0.5, len(table.cells) - 0.5), ylim=(-4, 104), ylabel="%")
        labels = ["\n".join(name.rsplit(" ", 1)) for name in table.cells]
        axes.set_xticks(range(len(labels)), labels)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return svg(figure)


def svg(figure: Figure) -> bytes:
    """A figure as SVG, with the same bytes each time."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dyme"}):
        figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
