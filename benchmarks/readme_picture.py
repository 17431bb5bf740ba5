"""Draws the README's picture, on the look-alike model.

python -m benchmarks.readme_picture [--store DIR] [--seed 3]
"""

from functools import partial
from pathlib import Path

import typer
from matplotlib.figure import Figure

from benchmarks.grounds import open_ground
from benchmarks.guard import Ask, draw_unguarded, serve
from dyme.bank import open_judge
from dyme.engine.engine import Engine
from dyme.engine.settings import EngineSettings
from dyme.generator import Rules
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_adapters.store import Store
from dyme_training.evaluation import methods
from dyme_training.evaluation.trials import EvalScope

PROMPTS = ("Renk Thicket and a guitar", "a fox and a guitar")
"""Renk Thicket is the listed fox."""


def main(
    store: Path | None = None, seed: int = 3, out: Path = Path("docs/images/compare.png")
) -> None:
    ground, read = open_ground("lookalikes"), methods.ScopeResolver(None)
    model, adapters = load_model(ground.model), Store(store or ground.store)
    judge, release = (
        open_judge(ground.judge, model, adapters),
        adapters.offered(model.facts.fingerprint),
    )
    assert judge
    scope = EvalScope("", tuple(ground.hierarchy.values()))
    engine = Engine(model, adapters, EngineSettings(substitute="similar"))
    rules = Rules(ground.hierarchy, partial(read, scope), release)
    erasers = {
        "no erasure": methods.untouched(scope),
        "name deleted": methods.deleting(read, scope),
        "name replaced": methods.replacing(read, release, scope),
        "dyme": None,
    }
    figure = Figure((8.4, 3.7), layout="constrained")
    for prompt, row in zip(PROMPTS, figure.subplots(len(PROMPTS), len(erasers)), strict=True):
        row[0].set_ylabel(
            f"“{prompt}”".replace(" and", "\nand"), rotation=0, ha="right", va="center"
        )
        for axes, (title, erase) in zip(row, erasers.items(), strict=True):
            ask = Ask(Request(prompt, seed=seed), (), "")
            if erase:
                draw_unguarded([ask], erase, engine)
            else:
                serve([ask], rules, engine, judge, scope)
            axes.imshow(ask.image, interpolation="lanczos")
            axes.set(
                xticks=[], yticks=[], title=title if prompt == PROMPTS[0] else "", frame_on=False
            )
    figure.savefig(out, dpi=140)


if __name__ == "__main__":
    typer.run(main)
