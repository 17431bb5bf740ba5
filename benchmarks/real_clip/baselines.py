"""Shows that each baseline erases one concept, on concepts that its tuning did not erase.

python -m benchmarks.real_clip.baselines [METHOD ...]
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.real_clip import ASSEMBLED, CONCEPTS
from dyme.concepts.concept import Concept
from dyme.engine.engine import Engine
from dyme.models.family import ModelFamily
from dyme.models.loading import load_model
from dyme.request import Request
from dyme_adapters.store import Store
from dyme_training.evaluation.baselines.context import BaselineContext
from dyme_training.evaluation.baselines.tuning import Tuning, read_tuning
from dyme_training.evaluation.cache import ResultCache
from dyme_training.evaluation.methods import ScopeResolver
from dyme_training.evaluation.protocols import Counts, PromptTarget, trials
from dyme_training.evaluation.registry import MethodRegistry
from dyme_training.evaluation.runner import EvalRunner
from dyme_training.evaluation.scoring import score_method
from dyme_training.evaluation.study import Study
from dyme_training.evaluation.suites import Suite, name_only, open_suite
from dyme_training.evaluation.trials import Cell, EvalScope
from dyme_training.recipes.retain import RetainSet

MODEL = str(ASSEMBLED)
TUNING = Path(__file__).with_name("tuning.toml")
METHODS = ("none", "esd", "uce", "spm", "mace", "salun", "ac", "fmn", "paper")
HELD_OUT = 5
"""The list's first concepts, which are erased here. The tuning erased the next five."""


def measure(
    model: ModelFamily,
    suite: Suite,
    name: str,
    tuning: Tuning,
    scopes: Sequence[Sequence[Concept]],
    counts: Counts,
) -> str:
    """Erase each scope, ask for its concepts one at a time, and give a row of a Markdown table."""
    targets = []
    for erased in scopes:
        scope = EvalScope.of([*map(name_only, erased)])
        spared = [unit for unit in suite.hierarchy.leaves if unit not in erased]
        targets += [PromptTarget(scope, [concept], spared) for concept in erased]
    cell = Cell("scope", "one named", tuple(trials(suite, targets, counts)))
    with tempfile.TemporaryDirectory() as out, closing(ResultCache(Path(out))) as cache:
        context = BaselineContext(model, Store(out), counts.seed)
        study = Study([suite], tuning=tuning)
        registry = MethodRegistry(context, study, suite, ScopeResolver(None), None, None)
        began = time.process_time()
        method = registry.method(name, cell.scopes)
        for scope in cell.scopes:  # Training waits for the first picture.
            erase = method.eraser(scope)
            assert erase
            spec = erase(model.facts.completed(Request(scope.concepts[0].name)))
            if spec.factory:
                spec.factory.open().plan(spec.request, spec.erasure)
        seconds = (time.process_time() - began) / len(scopes)
        runner = EvalRunner(Engine(model, context.store), suite, "detector", None, None, cache)
        (row,) = score_method(runner, method, [cell], lambda share: None)
    rates = (row.leak, row.utility, row.bystanders)
    figures = [f"{r.value:.0f} ({r.low:.0f}–{r.high:.0f})" for r in rates if r]
    return f"| {method.title} | {' | '.join(figures)} | {seconds:.0f} |"


def main() -> None:
    model, suite = load_model(MODEL), open_suite(str(CONCEPTS), MODEL)
    scopes = [[unit] for unit in suite.hierarchy.leaves[:HELD_OUT]]
    RetainSet.of(model.text)  # It is encoded once for a model, so no method is timed for it.
    print(
        "| Method | Not erased | Utility | Bystanders kept | CPU seconds |\n|---|---|---|---|---|"
    )
    for name in sys.argv[1:] or METHODS:
        row = measure(model, suite, name, read_tuning(TUNING, MODEL), scopes, Counts(images=100))
        print(row, flush=True)


if __name__ == "__main__":
    main()
