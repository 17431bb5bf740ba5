"""The results as one HTML file, with its plots and pictures inside it."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from dyme_training.evaluation import scorers
from dyme_training.evaluation.report.plots import plot
from dyme_training.evaluation.results import Results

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
ONLY_PUBLISHED = {"ac": "AC", "fmn": "FMN", "mace": "MACE", "salun": "SalUn"}


def html(results: Results) -> str:
    pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters["data"] = lambda data, kind: (
        f"data:image/{kind};base64,{b64encode(data).decode()}"
    )
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return pages.from_string(source).render(
        setup=results.setup,
        scorer=scorers.NOTES[results.setup["scorer"]],
        titles=ONLY_PUBLISHED | dict(results.titles),
        tables=[(table, plot(table, results.titles)) for table in results.tables()],
        protocols=PROTOCOLS,
    )
